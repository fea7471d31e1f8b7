//! Lists the public items in the file of rustdoc's JSON that it is given.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("usage: api-lister FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let mut is_of_trait = false;
    for item in api.items().map(ToString::to_string) {
        if !item.starts_with("pub fn ") {
            is_of_trait = item.starts_with("impl") && item.contains(" for ");
        }
        // A trait fixes the methods of its implementations, so the `impl` line says it all.
        let is_implied = is_of_trait && item.starts_with("pub fn ") && is_method(&item);
        if !is_implied && !INCIDENTAL.iter().any(|name| item.contains(name)) {
            println!("{item}");
        }
    }
    Ok(())
}

/// Whether the function's path goes through a type.
fn is_method(item: &str) -> bool {
    let path = item.split(['(', '<']).next().unwrap_or_default();
    path.matches("::").count() != 1 || path.contains(char::is_uppercase)
}

/// Automatic traits that no release promises. `Send` and `Sync` are promised.
const INCIDENTAL: [&str; 5] = [
    "::Freeze for",
    "::Unpin for",
    "::UnsafeUnpin for",
    "UnwindSafe for",
    "::StructuralPartialEq for",
];
