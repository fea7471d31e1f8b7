//! Hive's delegation of resource credits, which travels as a `custom_json`.

use qkernel_hive::{CustomJson, Operation};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Delegation {
    pub(crate) from: String,
    pub(crate) delegatees: Vec<String>,
    pub(crate) max_rc: u64,
}

impl Delegation {
    pub(crate) fn operation(from: &str, to: &[String], credits: u64) -> Operation {
        let json = json!([NAME, {"from": from, "delegatees": to, "max_rc": credits}]);
        CustomJson::posting([from], ID, json.to_string()).into()
    }

    /// Only if it is one delegation and nothing more, so that a summary hides nothing.
    pub(crate) fn within(operation: &Operation) -> Option<Self> {
        let Operation::CustomJson(it) = operation else { return None };
        // hived decodes no `\uXXXX`, so with an escape it would lend to another account than the one read here.
        if it.json.contains('\\') {
            return None;
        }
        let (name, delegation): (String, Self) = serde_json::from_str(&it.json).ok()?;
        (it.id == ID && name == NAME).then_some(delegation)
    }
}

const ID: &str = "rc";
const NAME: &str = "delegate_rc";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delegation_whose_names_hived_would_read_otherwise_is_not_summarized() {
        let lent_to = |name: &str| {
            let json = format!(r#"["{NAME}",{{"from":"bob","delegatees":["{name}"],"max_rc":5}}]"#);
            let operation: Operation = CustomJson::posting(["bob"], ID, json).into();
            Delegation::within(&operation).map(|it| it.delegatees)
        };
        assert_eq!(lent_to("alice"), Some(vec!["alice".to_owned()]));
        assert_eq!(lent_to(r"\u0061lice"), None);
    }
}
