//! JSON that no two parsers read differently.

use std::borrow::Cow;
use std::fmt;

use qkernel_charter::Visible;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// Reads one object in which no key is repeated, at any depth. The error is safe to print.
pub(crate) fn read_object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    match bytes.trim_ascii_start().first() {
        Some(b'{') => {}
        Some(b'[') => return Err("it is a batch; send one object at a time".into()),
        _ => return Err("it is not a JSON object".into()),
    }
    let read = serde_json::from_slice::<Unrepeated>(bytes);
    read.and_then(|_| serde_json::from_slice(bytes)).map_err(|error| excerpt(&error.to_string()))
}

/// The first integer in valid JSON that is too wide for 64 bits, and so is read as a float.
pub(crate) fn wide_integer(bytes: &[u8]) -> Option<&str> {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let ends_a_number = |byte: &u8| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match byte {
            b'"' if !was_escaped => is_in_string = !is_in_string,
            b'\\' => is_escaped = !was_escaped,
            _ => {}
        }
        is_in_string || !matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')
    };
    let numbers = bytes.split(ends_a_number).filter(|it| it.len() >= 20);
    let mut numbers = numbers.filter_map(|it| str::from_utf8(it).ok());
    numbers.find(|it| {
        !it.contains(['.', 'e', 'E']) && it.parse::<u64>().is_err() && it.parse::<i64>().is_err()
    })
}

/// The start of untrusted text, safe to print.
pub(crate) fn excerpt(text: &str) -> String {
    let start = text.get(..text.floor_char_boundary(300)).unwrap_or_default();
    format!("{}{}", Visible(start), if start.len() < text.len() { "..." } else { "" })
}

/// Any value with no repeated key. Only a string is kept, since it may be a key.
struct Unrepeated<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Unrepeated<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Check).map(Self)
    }
}

struct Check;

impl<'de> Visitor<'de> for Check {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(NOTHING)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(NOTHING)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(NOTHING)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(NOTHING)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(NOTHING)
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        while list.next_element::<Unrepeated<'_>>()?.is_some() {}
        Ok(NOTHING)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut keys = Vec::new();
        while let Some((Unrepeated(key), Unrepeated(_))) = object.next_entry()? {
            // serde_json would read the string under this key as more JSON.
            if key.starts_with("$serde_json::") {
                return Err(de::Error::custom(format_args!("the key \"{key}\" is reserved")));
            }
            keys.push(key);
        }
        keys.sort_unstable();
        match keys.array_windows().find(|[one, next]| one == next) {
            Some([key, _]) => Err(de::Error::custom(format_args!("the key \"{key}\" is repeated"))),
            None => Ok(NOTHING),
        }
    }
}

const NOTHING: Cow<'static, str> = Cow::Borrowed("");
