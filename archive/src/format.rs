//! Reading JSON that names its format.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Reads the `format` field first, since a later version may have changed all the others.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8], format: &str) -> Result<T, String> {
    serde_json::from_slice::<Labelled>(json).map_err(|error| error.to_string())?.check(format)?;
    serde_json::from_slice(json).map_err(|error| error.to_string())
}

/// The same for a list, of which each item names its format.
pub(crate) fn parse_list<T: DeserializeOwned>(json: &[u8], format: &str) -> Result<Vec<T>, String> {
    let other = |_| "it holds something else".to_owned();
    let labels: Vec<Labelled> = serde_json::from_slice(json).map_err(other)?;
    labels.iter().try_for_each(|label| label.check(format))?;
    serde_json::from_slice(json).map_err(other)
}

#[derive(Deserialize)]
struct Labelled {
    format: String,
}

impl Labelled {
    fn check(&self, wanted: &str) -> Result<(), String> {
        let Self { format } = self;
        if format == wanted {
            return Ok(());
        }
        let stems = [format.as_str(), wanted].map(|it| it.split('/').next());
        let advice =
            if stems[0] == stems[1] { "; a later release wrote it, so upgrade" } else { "" };
        Err(format!("its format is {format:.64}, not {wanted}{advice}"))
    }
}
