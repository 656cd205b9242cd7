//! One view of a value, whether it lies in JSON text or in an Arrow array.
//!
//! The dialects read messages through it, so each is written once for JSONL and for Parquet. As with [`Json`], a
//! value of the wrong type reads as absent.

mod columns;
mod encoding;

use std::borrow::Cow;
use std::ops::Range;

use arrow::datatypes::Fields;
use itertools::Either;

pub use columns::Column;

use crate::json::Json;
pub use crate::value_record;

#[derive(Clone, Copy, Default)]
pub enum Value<'a> {
    #[default]
    Absent,
    Null,
    /// A string of an Arrow array.
    Text(&'a str),
    /// A list or a struct of an Arrow array, by its row.
    Nested(&'a Column, usize),
    /// A finite 64-bit float of an Arrow array, by its row.
    Float(&'a Column, usize),
    /// Any value of JSON text, and the other numbers, times and maps of an Arrow array.
    Json(Json<'a>),
}

impl<'a> From<Json<'a>> for Value<'a> {
    #[inline]
    fn from(json: Json<'a>) -> Self {
        match json.raw() {
            None => Self::Absent,
            Some("null") => Self::Null,
            Some(_) => Self::Json(json),
        }
    }
}

impl<'a> Value<'a> {
    /// The JSON of a value that is no string. A nested one has its whole column written out, once, so this is for what
    /// is rare.
    #[inline]
    pub fn json(self) -> Json<'a> {
        match self {
            Self::Absent | Self::Text(_) => Json::default(),
            Self::Null => Json::NULL,
            Self::Nested(column, row) | Self::Float(column, row) => column.json(row),
            Self::Json(json) => json,
        }
    }

    /// Present, even if it is null.
    #[inline]
    pub fn is_present(self) -> bool {
        !matches!(self, Self::Absent)
    }

    /// Present and not null.
    #[inline]
    pub fn is_set(self) -> bool {
        !matches!(self, Self::Absent | Self::Null)
    }

    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text(_)) || matches!(self, Self::Json(json) if json.is_string())
    }

    #[inline]
    pub fn is_array(self) -> bool {
        match self {
            Self::Json(json) => json.is_array(),
            Self::Nested(column, _) => column.members().is_none(),
            _ => false,
        }
    }

    #[inline]
    pub fn is_object(self) -> bool {
        match self {
            Self::Json(json) => json.is_object(),
            Self::Nested(column, _) => column.members().is_some(),
            _ => false,
        }
    }

    #[inline]
    pub fn boolean(self) -> Option<bool> {
        if let Self::Json(json) = self { json.boolean() } else { None }
    }

    #[inline]
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Json(json) => json.number(),
            Self::Float(column, row) => column.float(row),
            _ => None,
        }
    }

    /// A string's content, for comparing with plain words. It may have its escapes left in.
    #[inline]
    pub fn tag(self) -> &'a str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) => json.tag(),
            _ => "",
        }
    }

    /// A string's content as JSON writes it.
    #[inline]
    pub fn escaped(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => Json::trusted(&serde_json::Value::from(text).to_string()).tag().to_owned().into(),
            other => other.tag().into(),
        }
    }

    /// A string's content.
    #[inline(always)]
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Json(json) => json.text(),
            _ => None,
        }
    }

    /// A string's content, unless it is empty.
    #[inline]
    pub fn filled(self) -> Option<Cow<'a, str>> {
        self.text().filter(|text| !text.is_empty())
    }

    /// A string's content, or any other value's JSON.
    #[inline(always)]
    pub fn text_or_raw(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Absent | Self::Null => None,
            Self::Text(text) => Some(text.into()),
            other => other.json().text_or_raw(),
        }
    }

    /// This value if it is set, else the other.
    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    #[inline(always)]
    pub fn for_each_member(self, mut visit: impl FnMut(&str, Self)) {
        match self {
            Self::Json(json) if json.is_object() => json.for_each_member(|key, value| visit(key, value.into())),
            Self::Nested(column, row) => {
                for member in column.members().unwrap_or_default() {
                    visit(member.name(), member.value(row));
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut found = [Self::default(); N];
        self.for_each_member(|key, value| {
            if let Some(index) = keys.iter().position(|wanted| *wanted == key) {
                found[index] = value;
            }
        });
        found
    }

    /// The members of a struct of an Arrow array, if it has just these, in this order.
    #[inline(always)]
    pub fn exactly(self, [first, second]: [&str; 2]) -> Option<[Self; 2]> {
        let Self::Nested(column, row) = self else { return None };
        let [a, b] = column.members()? else { return None };
        (a.name() == first && b.name() == second).then(|| [a.value(row), b.value(row)])
    }

    pub fn get(self, key: &str) -> Self {
        self.pick([key])[0]
    }

    /// The value at a path such as `config.model.name`.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::get)
    }

    /// None if it is no array.
    #[inline]
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        let of_json = |items: Vec<Json<'a>>| Either::Left(items.into_iter().map(Self::from));
        match self {
            Self::Json(json) if json.is_array() => of_json(json.items()),
            _ if let Some((items, rows)) = self.items_in_column() => Either::Right(rows.map(|row| items.value(row))),
            _ => of_json(Vec::new()),
        }
    }

    /// For a struct of an Arrow array, the names and types of its members.
    #[inline]
    pub fn fields(self) -> Option<&'a Fields> {
        if let Self::Nested(column, _) = self { column.fields() } else { None }
    }

    /// For a list of an Arrow array, the column of its items and which of them are its own.
    #[inline]
    pub fn items_in_column(self) -> Option<(&'a Column, Range<usize>)> {
        if let Self::Nested(column, row) = self { column.items(row) } else { None }
    }
}

/// Declares a struct with one [`Value`] for each key of an object, which is filled in one pass over its members.
#[macro_export]
macro_rules! value_record {
    ($name:ident { $($field:ident $(= $key:literal)?),* $(,)? }) => {
        #[derive(Default)]
        struct $name<'a> {
            $($field: $crate::value::Value<'a>,)*
        }

        impl<'a> $name<'a> {
            #[allow(dead_code)]
            const KEYS: &'static [&'static str] = &[$([$($key,)? stringify!($field)][0]),*];

            #[inline(always)]
            fn of(object: $crate::value::Value<'a>) -> Self {
                let mut fields = Self::default();
                object.for_each_member(|key, value| match key {
                    $(key if key == [$($key,)? stringify!($field)][0] => fields.$field = value,)*
                    _ => {}
                });
                fields
            }
        }
    };
}
