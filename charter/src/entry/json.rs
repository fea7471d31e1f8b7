//! The subset of JSON that entries may use. Whatever two parsers could read differently is refused.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::value::{Visible, excerpt, has_control_character};

pub(crate) enum Json<'a> {
    Bool(bool),
    Integer(u64),
    String(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub(crate) fn parse(text: &'a str) -> serde_json::Result<Self> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let json = Strict { is_plain: !has_control_character(text) }.deserialize(&mut reader)?;
        reader.end().map(|()| json)
    }
}

#[derive(Clone, Copy)]
struct Strict {
    /// The whole text has no control character, so only a string with escapes needs a look of its own.
    is_plain: bool,
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a boolean, a list, an object or a whole number from 0 to 2^53-1 in plain digits")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Json<'de>, E> {
        if value >= 1 << 53 {
            return Err(E::invalid_value(de::Unexpected::Unsigned(value), &self));
        }
        Ok(Json::Integer(value))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Json<'de>, E> {
        Str(self).visit_borrowed_str(text).map(Json::String)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Json<'de>, E> {
        Str(self).visit_str(text).map(Json::String)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json<'de>, A::Error> {
        let mut fields: Vec<(Cow<'de, str>, Json<'de>)> = Vec::with_capacity(10);
        while let Some((key, value)) = object.next_entry_seed(Str(self), self)? {
            if fields.iter().any(|(earlier, _)| *earlier == key) {
                return Err(de::Error::custom(format_args!(
                    "the key \"{}\" is repeated",
                    Visible(&excerpt(&key))
                )));
            }
            fields.push((key, value));
        }
        Ok(Json::Object(fields))
    }
}

/// Reads what can only be a string.
struct Str(Strict);

impl<'de> DeserializeSeed<'de> for Str {
    type Value = Cow<'de, str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Str {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        if self.0.is_plain { Ok(text.into()) } else { checked(text).map(Cow::Borrowed) }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        checked(text).map(|text| text.to_owned().into())
    }
}

fn checked<E: de::Error>(text: &str) -> Result<&str, E> {
    if has_control_character(text) {
        return Err(E::custom("a string holds a control character, such as a newline or a tab"));
    }
    Ok(text)
}
