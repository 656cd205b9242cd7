//! A session's further facts, which differ from source to source.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Number, Value};

use super::compact::Text;

/// Longer text is content, such as a patch, and stays in the payload alone.
const LONGEST_ATTRIBUTE: usize = 500;

/// The value of an attribute or a label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    Boolean(bool),
    Number(Number),
    Text(Text),
}

impl Scalar {
    /// Nothing for a null, a list or an object.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(flag) => Some(Self::Boolean(*flag)),
            Value::Number(number) => Some(Self::Number(number.clone())),
            Value::String(text) => Some(Self::Text(text.into())),
            _ => None,
        }
    }

    /// Nothing for a text that is too long to be an attribute.
    pub fn of_text(text: &str) -> Option<Self> {
        (text.len() <= LONGEST_ATTRIBUTE).then(|| Self::Text(text.into()))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Boolean(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.as_i64() } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.as_f64() } else { None }
    }

    pub fn to_text(&self) -> Text {
        match self {
            Self::Boolean(flag) => flag.to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// In the order of their names. A list, since a map takes over 600 bytes for its first entry.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attributes(Vec<(Text, Scalar)>);

crate::impl_empty!(Attributes);

impl Attributes {
    pub fn all(&self) -> &[(Text, Scalar)] {
        &self.0
    }

    pub fn get(&self, name: &str) -> Option<&Scalar> {
        self.place_of(name).ok().map(|place| &self.0[place].1)
    }

    /// `name` is a [`column_name`] already. Of two with one name, the first stays.
    pub fn add(&mut self, name: &Text, value: Scalar) {
        if let Err(place) = self.place_of(name) {
            if self.0.is_empty() {
                self.0.reserve_exact(1);
            }
            self.0.insert(place, (name.clone(), value));
        }
    }

    fn place_of(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(name))
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(BTreeMap::deserialize(deserializer)?.into_iter().collect()))
    }
}

/// In lower case with `_` between its words, so that SQL takes it without quotes.
pub fn column_name(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    itertools::join(words, "_").to_lowercase()
}
