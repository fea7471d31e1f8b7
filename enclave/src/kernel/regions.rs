//! Named regions of shared memory. Their bytes are copied in and out, so no guest holds a pointer to one.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Regions(BTreeMap<String, Region>);

struct Region {
    /// The principal whose share it counts against.
    maker: String,
    bytes: Vec<u8>,
}

impl Regions {
    /// A region that was never written is empty.
    pub(super) fn read(&self, name: &str) -> Result<Vec<u8>, &'static str> {
        Ok(self.0.get(key(name)?).map(|region| region.bytes.clone()).unwrap_or_default())
    }

    /// Replaces a region's bytes. Writing none frees it.
    pub(super) fn write(
        &mut self,
        name: &str,
        bytes: &[u8],
        principal: &str,
    ) -> Result<Vec<u8>, &'static str> {
        let name = key(name)?;
        if bytes.is_empty() {
            self.0.remove(name);
        } else if let Some(region) = self.0.get_mut(name) {
            region.bytes = bytes.to_vec();
        } else if self.0.values().filter(|it| it.maker == principal).count() < MAX_FOR_A_PRINCIPAL {
            self.0.insert(name.into(), Region { maker: principal.into(), bytes: bytes.to_vec() });
        } else {
            return Err(
                "this principal's agents have made 256 regions; write nothing to one to free it",
            );
        }
        Ok(Vec::new())
    }
}

/// Capabilities ignore one trailing slash.
fn key(name: &str) -> Result<&str, &'static str> {
    let key = name.strip_suffix('/').unwrap_or(name);
    if key.is_empty() { Err("name the region, as in mem.read:notes") } else { Ok(key) }
}

const MAX_FOR_A_PRINCIPAL: usize = 256;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_principal_makes_at_most_256_regions_and_takes_none_from_another() {
        let mut regions = Regions::default();
        for number in 0..256 {
            regions.write(&number.to_string(), b"x", "a").unwrap();
        }
        assert!(regions.write("more", b"x", "a").unwrap_err().contains("256 regions"));
        regions.write("other", b"x", "b").unwrap();
        regions.write("0", b"", "a").unwrap();
        regions.write("more", b"x", "a").unwrap();
    }
}
