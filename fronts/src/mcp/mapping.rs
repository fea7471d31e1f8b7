//! The file that turns a tool's arguments into requests and a cost.

use std::collections::BTreeMap;
use std::path::Path;

use qkernel_charter::{Capability, Hash, Name, Request};
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::error::During;
use crate::plan::Plan;
use crate::resource::Kind;
use crate::walk::{Bounds, Walk};

/// What each tool and prompt of a server needs. The default lists none.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    #[serde(rename = "version")]
    _version: u32,
    /// Texts with which the server would take a path for another than was checked.
    #[serde(default)]
    refuse_in_paths: Vec<String>,
    #[serde(default)]
    pub(super) tools: BTreeMap<String, Rule>,
    #[serde(default)]
    pub(super) prompts: BTreeMap<String, Rule>,
    /// Of what the file says, so that comments and line ends do not count.
    #[serde(skip)]
    pub(super) digest: Option<Hash>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    requests: Vec<Template>,
    cost: Option<Cost>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    unit: Name,
    fixed: Option<u64>,
    argument: Option<String>,
}

/// A request in which a segment may be `{argument}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Template {
    action: String,
    segments: Vec<Segment>,
    /// Whether it ended in `/**`.
    is_deep: bool,
}

#[derive(Clone, Debug)]
enum Segment {
    Fixed(String),
    Argument(String),
}

impl Mapping {
    /// One that ships with `qk`: `filesystem`, `fetch` or `git`.
    pub fn shipped(name: &str) -> Option<Self> {
        let text = match name {
            "filesystem" => include_str!("../../mappings/filesystem.toml"),
            "fetch" => include_str!("../../mappings/fetch.toml"),
            "git" => include_str!("../../mappings/git.toml"),
            _ => return None,
        };
        Self::parse(text).ok()
    }

    /// The one in a file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).during("read the mapping", path)?;
        Self::parse(&text).map_err(|why| Error::Settings(format!("{}: {why}", path.display())))
    }

    /// What a call needs under one of its rules.
    pub(super) fn plan(&self, rule: &Rule, arguments: &mut Value) -> Plan {
        let mut plan = rule.plan(arguments);
        let files = plan.requests.iter().filter(|request| request.starts_with("fs."));
        let paths: Vec<_> = files.map(|it| format!("{it}/").to_lowercase()).collect();
        let is_held = |text: &&String| paths.iter().any(|it| it.contains(&text.to_lowercase()));
        if let Some(text) = self.refuse_in_paths.iter().find(is_held) {
            plan.object(format!("its path holds {text}, which leads this server elsewhere"));
        }
        plan
    }

    fn parse(text: &str) -> Result<Self, String> {
        let table: toml::Table =
            text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        // First, since a later version may have fields that this one does not know.
        if table.get("version").and_then(toml::Value::as_integer) != Some(1) {
            return Err("this release reads mappings that start with `version = 1`".into());
        }
        let mapping: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        for (name, rule) in mapping.tools.iter().chain(&mapping.prompts) {
            if rule.requests.is_empty() {
                return Err(format!("{name} has no requests; leave it out, or give it one"));
            }
            if rule.cost.as_ref().is_some_and(|it| it.fixed.is_some() == it.argument.is_some()) {
                return Err(format!("the cost of {name} needs either `fixed` or `argument`"));
            }
        }
        let said = serde_json::to_vec(&table).map_err(|error| error.to_string())?;
        Ok(Self { digest: Some(Hash::of(&said)), ..mapping })
    }
}

impl Rule {
    /// What a call needs. Paths and URLs among its arguments are replaced by what is checked.
    fn plan(&self, arguments: &mut Value) -> Plan {
        let mut plan = Plan::default();
        for template in &self.requests {
            if let Err(why) = template.add_to(&mut plan, arguments) {
                plan.need(template.action.clone());
                plan.object(why);
            }
        }
        if let Some(Cost { unit, fixed, argument }) = &self.cost {
            let name = argument.as_deref().unwrap_or_default();
            match fixed.or_else(|| arguments.get(name)?.as_u64()) {
                Some(cost) => plan.cost = Some((cost, unit.to_string())),
                None => plan.object(format!("it has a price; give its `{name}` as a whole number")),
            }
        }
        plan
    }

    /// Whether some arguments could be allowed.
    pub(super) fn is_usable(&self, bounds: &Bounds) -> bool {
        self.requests.iter().all(|template| template.is_usable(bounds))
    }
}

impl Template {
    fn add_to(&self, plan: &mut Plan, arguments: &mut Value) -> Result<(), String> {
        let name = match self.segments.as_slice() {
            [Segment::Argument(name)] => name,
            _ => {
                let request = self.fill(|name| segment(name, arguments.get(name)))?;
                match request.split_once(':').filter(|_| Kind::of(&self.action) == Kind::File) {
                    Some((_, path)) => drop(self.add_file(plan, path)),
                    None => plan.need(request),
                }
                return Ok(());
            }
        };
        let values = match arguments.get_mut(name) {
            Some(Value::Array(list)) if !list.is_empty() => list.as_mut_slice(),
            Some(one) => std::slice::from_mut(one),
            None => return Err(format!("it has no `{name}`")),
        };
        for value in values {
            let text = || value.as_str().ok_or_else(|| format!("its `{name}` is not text"));
            let checked = match Kind::of(&self.action) {
                Kind::File => self.add_file(plan, text()?),
                Kind::Url => plan.url(&self.action, text()?),
                Kind::Name => {
                    plan.need(format!("{}:{}", self.action, segment(name, Some(value))?));
                    None
                }
            };
            if let Some(checked) = checked {
                *value = checked.into();
            }
        }
        Ok(())
    }

    fn add_file(&self, plan: &mut Plan, path: &str) -> Option<String> {
        if self.is_deep {
            plan.tree(Path::new(path), Walk::of(&self.action))
        } else {
            plan.file(&self.action, Path::new(path))
        }
    }

    fn is_usable(&self, bounds: &Bounds) -> bool {
        let Ok(pattern) = self.fill(|_| Ok("*".into())) else { return false };
        if !self.segments.iter().any(|it| matches!(it, Segment::Argument(_))) {
            return Kind::of(&self.action) != Kind::Name || !bounds.denies(&pattern);
        }
        let Ok(pattern) = pattern.parse::<Capability>() else { return true };
        bounds.allow.iter().any(|granted| granted.intersect(&pattern).is_some())
    }

    fn fill(&self, value_of: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
        let segments = self.segments.iter().map(|segment| match segment {
            Segment::Fixed(text) => Ok(text.clone()),
            Segment::Argument(name) => value_of(name),
        });
        let resource = segments.collect::<Result<Vec<_>, _>>()?.join("/");
        Ok(if self.segments.is_empty() {
            self.action.clone()
        } else {
            format!("{}:{resource}", self.action)
        })
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let shallow = text.strip_suffix("/**");
        Request::parse(shallow.unwrap_or(&text)).map_err(|error| error.to_string())?;
        let mut halves = shallow.unwrap_or(&text).splitn(2, ':');
        let action = halves.next().unwrap_or_default().to_owned();
        if shallow.is_some() && Kind::of(&action) != Kind::File {
            return Err("only a request on files may end in /**".into());
        }
        let segments = halves.flat_map(|resource| resource.split('/')).map(|segment| match segment
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
        {
            Some(name) if !name.contains(['{', '}']) => Ok(Segment::Argument(name.into())),
            _ if segment.contains(['{', '}']) => Err("an {argument} must be a whole segment"),
            _ => Ok(Segment::Fixed(segment.into())),
        });
        Ok(Self {
            action,
            segments: segments.collect::<Result<_, _>>()?,
            is_deep: shallow.is_some(),
        })
    }
}

/// An argument as one segment, which therefore cannot climb into another's place.
pub(super) fn segment(name: &str, value: Option<&Value>) -> Result<String, String> {
    match value {
        Some(Value::Number(number)) if !number.is_f64() => Ok(number.to_string()),
        Some(Value::String(it)) if !it.contains('/') && !matches!(&**it, "" | "." | "..") => {
            Ok(it.clone())
        }
        _ => Err(format!("its `{name}` must be a whole number, or text with no slash")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_shipped_mappings_are_valid() {
        assert!(
            ["filesystem", "fetch", "git"].into_iter().all(|it| Mapping::shipped(it).is_some())
        );
    }

    #[test]
    fn the_golden_mapping_keeps_the_digest_that_councils_pin_and_a_later_one_is_refused() {
        let text = include_str!("../../golden/mapping.toml");
        let digest = Mapping::parse(text).unwrap().digest.unwrap().to_string();
        assert_eq!(digest, "a0d916537fc8d7d7f8198614d5237928405b591320331514cab0a360d411a9dc");
        let later = text.replace("version = 1", "version = 2\nnew = true");
        assert!(Mapping::parse(&later).unwrap_err().contains("`version = 1`"));
    }

    #[test]
    fn the_git_server_gets_no_path_that_it_would_take_for_another() {
        let git = Mapping::shipped("git").unwrap();
        for (path, is_refused) in
            [("/shop", false), ("/shop.git", false), ("/shop/.git", true), ("/a/.${NONE}./b", true)]
        {
            let plan = git.plan(&git.tools["git_show"], &mut json!({"repo_path": path}));
            assert_eq!(plan.objection.is_some(), is_refused, "{path}");
        }
    }

    #[test]
    fn arguments_become_requests_and_a_cost_or_else_an_objection() {
        let text = "version = 1\n[tools.pay]\nrequests = ['pay.send:vendors/{to}', 'net.get:{urls}']\n\
                    cost = { argument = 'amount', unit = 'usd' }";
        let mapping = Mapping::parse(text).unwrap();
        let good = json!({"to": 17, "amount": 5, "urls": ["HTTP://A.example/x/../y"]});
        let mut arguments = good.clone();
        let plan = mapping.tools["pay"].plan(&mut arguments);
        assert_eq!(plan.requests, ["pay.send:vendors/17", "net.get:a.example/y"]);
        assert_eq!((plan.cost, plan.objection), (Some((5, "usd".into())), None));
        assert_eq!(arguments["urls"][0], "http://a.example/y");

        for (name, bad) in [("to", json!("17/../9")), ("amount", json!("5")), ("urls", json!([]))] {
            let mut arguments = good.clone();
            arguments[name] = bad;
            assert!(mapping.tools["pay"].plan(&mut arguments).objection.unwrap().contains(name));
        }
        let resaved = format!("\u{feff}# mine\r\n{}", text.replace('\n', "\r\n"));
        assert_eq!(Mapping::parse(&resaved).unwrap().digest, mapping.digest);
    }
}
