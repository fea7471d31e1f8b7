//! Reading a file that somebody else made.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::Error;
use crate::error::failed;

/// The whole file, if it has at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let (file, mut bytes) = (File::open(path).map_err(failed("read", path))?, Vec::new());
    let size = file.metadata().map_err(failed("read", path))?.len();
    if size <= limit {
        // A pipe has no size.
        file.take(limit + 1).read_to_end(&mut bytes).map_err(failed("read", path))?;
    }
    if size.max(bytes.len() as u64) > limit {
        return Err(Error::TooLarge { path: path.to_owned(), limit });
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Evidence, check_block_file};

    #[test]
    fn a_checkpoint_an_export_of_keys_and_a_file_of_blocks_are_refused_past_their_sizes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let of_size = |size: u64| file.as_file().set_len(size).map(|()| file.path()).unwrap();
        assert_eq!(read(of_size(9), 9).unwrap().len(), 9);
        let errors = [
            Evidence::new().add_checkpoint(of_size((64 << 10) + 1)).unwrap_err(),
            Evidence::new().add_keys_file("host/log", of_size((65 << 20) + 1)).unwrap_err(),
            check_block_file(of_size((1 << 30) + 1)).unwrap_err(),
        ];
        for (error, limit) in errors.iter().zip([64 << 10, 65 << 20, 1 << 30]) {
            assert!(error.to_string().contains(&format!("has over {limit} bytes")), "{error}");
        }
    }
}
