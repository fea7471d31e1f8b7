//! Telling options from operands, with no list of all that a program takes.

/// What may follow each letter of `-abcVALUE`.
pub(super) fn attached_values(argument: &str) -> Vec<&str> {
    let cluster = argument.strip_prefix('-').unwrap_or_default();
    let letters = cluster.bytes().take_while(u8::is_ascii_alphanumeric).count();
    (1..=letters).filter_map(|at| cluster.get(at..)).collect()
}

/// The options, and the operands.
pub(super) fn split<'a>(arguments: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut halves = arguments.splitn(2, |argument| *argument == "--");
    let first = halves.next().unwrap_or_default().iter().filter(|it| **it != "-");
    let (options, mut operands): (Vec<&str>, Vec<&str>) = first.partition(|it| it.starts_with('-'));
    operands.extend(halves.flatten());
    (options, operands)
}

pub(super) fn takes_no_value(word: &str, flags: &str) -> bool {
    match word.strip_prefix('-') {
        Some(rest) if rest.starts_with('-') => rest == "-" || rest.contains('='),
        Some(rest) => {
            rest.chars().all(|flag| flags.contains(flag))
                || rest.ends_with(|it: char| it.is_ascii_digit())
        }
        None => true,
    }
}

/// How many arguments can be neither an option nor an option's value.
pub(super) fn certain_operands(arguments: &[&str], flags: &str) -> usize {
    let before = [""].into_iter().chain(arguments.iter().copied());
    before
        .zip(arguments)
        .filter(|(before, word)| !word.starts_with('-') && takes_no_value(before, flags))
        .count()
}

pub(super) fn has_flag(arguments: &[&str], short: &str, long: &[&str]) -> bool {
    split(arguments).0.iter().any(|option| match option.starts_with("--") {
        true => long.iter().any(|start| option.starts_with(start)),
        false => option.contains(|flag| short.contains(flag)),
    })
}
