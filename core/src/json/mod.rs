//! Borrowed views of JSON text.
//!
//! Captures change a key's type from one record to the next, so a value of the wrong type reads as
//! absent here and does not fail its whole record, as it would with a derived `Deserialize`.

mod blocks;
mod containers;
mod opening;
mod record;
mod scan;
mod strings;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::identity;

pub use crate::json_record;
pub use opening::Opening;
pub use record::{Fields, List, Object};
pub use scan::{Cursor, Fault, Scan};

/// The text of one valid JSON value, or the empty string for an absent one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub const NULL: Self = Self("null");

    pub fn parse(text: &'a str, max_depth: usize) -> Scan<Self> {
        let mut cursor = Cursor::new(text, max_depth);
        let value = cursor.value()?;
        cursor.end().map(|()| value)
    }

    /// JSON that was held in a string. Anything else reads as absent.
    pub fn embedded(text: &'a str) -> Self {
        Self::parse(text, usize::MAX).unwrap_or_default()
    }

    /// Text that was checked when it was first read, such as a stored payload.
    #[inline]
    pub fn trusted(text: &'a str) -> Self {
        Self(text.trim())
    }

    #[inline]
    pub fn raw(self) -> Option<&'a str> {
        Some(self.0).filter(|text| !text.is_empty())
    }

    /// Present and not null.
    #[inline]
    pub fn is_set(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    #[inline]
    pub fn boolean(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// A whole number, even if it was written in quotes.
    pub fn integer(self) -> Option<i64> {
        let digits = if self.is_string() { self.tag() } else { self.raw()? };
        let whole = |number: &f64| number.fract() == 0.0 && number.abs() < 9e15;
        digits.parse().ok().or_else(|| digits.parse().ok().filter(whole).map(|number: f64| number as i64))
    }

    pub fn number(self) -> Option<f64> {
        self.0.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// A count or a length of time. The bound keeps sums of them from overflowing.
    pub fn amount(self) -> Option<i64> {
        self.integer().filter(|amount| (0..1 << 40).contains(amount))
    }

    /// A string's content with escapes left in: right for tags, and for finding plain words quickly.
    #[inline]
    pub fn tag(self) -> &'a str {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// A string's content. Half of a surrogate pair becomes U+FFFD.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        if !self.is_string() {
            None
        } else if !strings::has_escape(self.0.as_bytes()) {
            Some(self.tag().into())
        } else {
            strings::unescaped(self.tag()).map(Cow::Owned)
        }
    }

    /// A string's content, unless it is empty.
    pub fn filled(self) -> Option<Cow<'a, str>> {
        self.text().filter(|text| !text.is_empty())
    }

    /// A string's content, or any other value's JSON.
    pub fn text_or_raw(self) -> Option<Cow<'a, str>> {
        self.text().or_else(|| self.is_set().then_some(self.0.into()))
    }

    pub fn get(self, key: &str) -> Self {
        self.pick([key])[0]
    }

    /// The value at a path such as `config.model.name`.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::get)
    }

    pub fn members(self) -> Vec<(String, Self)> {
        let mut members = Vec::new();
        self.for_each_member(|key, value| members.push((key.to_owned(), value)));
        members
    }

    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut found = [Self::default(); N];
        self.for_each_member(|key, value| {
            if let Some(index) = keys.iter().position(|wanted| *wanted == key) {
                found[index] = value;
            }
        });
        found
    }

    pub fn for_each_member(self, mut visit: impl FnMut(&str, Self)) {
        // The text is valid, so this only fails on a value that is no object and has no members.
        let _ = Cursor::within(self).object(|cursor, key| cursor.value().map(|value| visit(key, value)));
    }

    pub fn items(self) -> Vec<Self> {
        let mut items = Vec::new();
        let _ = Cursor::within(self).array(|cursor| cursor.value().map(|item| items.push(item)));
        items
    }

    /// This value if it is set, else the other.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    /// Equal for values that parse to the same, whatever their key order, spacing, escapes or number form.
    pub fn content_hash(self) -> i64 {
        self.hash_within(512, true)
    }

    /// As [`Self::content_hash`], and a member that is null counts as absent. Parquet cannot tell the two apart.
    pub fn hash_without_nulls(self) -> i64 {
        self.hash_within(512, false)
    }

    fn hash_within(self, depth: usize, counts_nulls: bool) -> i64 {
        let mix = |seed: i64, value: i64| xxh3_64_with_seed(&value.to_le_bytes(), seed.cast_unsigned()).cast_signed();
        match self.0.as_bytes().first() {
            Some(b'{') if depth > 0 => {
                let mut sum = 1_i64;
                self.for_each_member(|key, value| {
                    if counts_nulls || value.is_set() {
                        sum = sum.wrapping_add(mix(identity(&[key]), value.hash_within(depth - 1, counts_nulls)));
                    }
                });
                sum
            }
            Some(b'[') if depth > 0 => {
                self.items().into_iter().map(|item| item.hash_within(depth - 1, counts_nulls)).fold(2, mix)
            }
            Some(b'"') => identity(&["string", &self.text().unwrap_or_default()]),
            _ => match (self.integer(), self.0.parse::<f64>()) {
                (Some(integer), _) => mix(3, integer),
                (None, Ok(number)) => mix(4, number.to_bits().cast_signed()),
                (None, Err(_)) => identity(&[self.0]),
            },
        }
    }

    /// An owned tree. What lies too deep to recurse into safely stays JSON text.
    pub fn to_value(self) -> Value {
        self.to_value_within(512)
    }

    fn to_value_within(self, depth: usize) -> Value {
        match self.0.as_bytes().first() {
            None => Value::Null,
            Some(b'{' | b'[') if depth == 0 => self.0.into(),
            Some(b'[') => self.items().into_iter().map(|item| item.to_value_within(depth - 1)).collect(),
            Some(b'{') => {
                let mut members = serde_json::Map::new();
                self.for_each_member(|key, value| {
                    drop(members.insert(key.to_owned(), value.to_value_within(depth - 1)))
                });
                members.into()
            }
            Some(b'"') => self.text().into(),
            Some(_) => serde_json::from_str(self.0).unwrap_or_else(|_| self.0.into()),
        }
    }
}

/// The text with Python's bare `NaN` and `Infinity` as null, if it has any.
pub fn non_finite_as_null(text: &str) -> Option<String> {
    // Strings are matched too, so that those words are left alone inside them.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).expect("valid"));
    if !text.contains("NaN") && !text.contains("Infinity") {
        return None;
    }
    let null_unless_string =
        |token: &Captures| if token[0].starts_with('"') { token[0].to_owned() } else { "null".into() };
    Some(TOKEN.replace_all(text, null_unless_string).into_owned()).filter(|replaced| replaced != text)
}
