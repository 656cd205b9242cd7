//! One view of a value, whether it lies in JSON text or in an Arrow array.
//!
//! The dialects read messages through it, so each is written once for JSONL and for Parquet. As with [`Json`], a
//! value of the wrong type reads as absent.

mod columns;

use std::borrow::Cow;

use itertools::Either;

pub use columns::Column;

use crate::json::Json;
pub use crate::value_record;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Json(Json<'a>),
    /// A row of a column of strings, lists or structs, where it is not null. Any other cell is given as its JSON.
    Cell(&'a Column, usize),
}

impl Default for Value<'_> {
    #[inline]
    fn default() -> Self {
        Self::Json(Json::default())
    }
}

impl<'a> From<Json<'a>> for Value<'a> {
    #[inline]
    fn from(json: Json<'a>) -> Self {
        Self::Json(json)
    }
}

impl<'a> Value<'a> {
    /// For a cell, this writes its whole column out as JSON, once. So it is for numbers and for what is rare.
    #[inline]
    pub fn json(self) -> Json<'a> {
        match self {
            Self::Json(json) => json,
            Self::Cell(column, row) => column.json(row),
        }
    }

    /// Present, even if it is null.
    #[inline]
    pub fn is_present(self) -> bool {
        !matches!(self, Self::Json(json) if json.raw().is_none())
    }

    /// Present and not null.
    #[inline]
    pub fn is_set(self) -> bool {
        !matches!(self, Self::Json(json) if !json.is_set())
    }

    #[inline]
    pub fn is_string(self) -> bool {
        match self {
            Self::Json(json) => json.is_string(),
            Self::Cell(column, row) => column.text(row).is_some(),
        }
    }

    #[inline]
    pub fn is_array(self) -> bool {
        match self {
            Self::Json(json) => json.is_array(),
            Self::Cell(column, row) => column.items(row).is_some(),
        }
    }

    #[inline]
    pub fn is_object(self) -> bool {
        match self {
            Self::Json(json) => json.is_object(),
            Self::Cell(column, _) => column.members().is_some(),
        }
    }

    #[inline]
    pub fn boolean(self) -> Option<bool> {
        if let Self::Json(json) = self { json.boolean() } else { None }
    }

    #[inline]
    pub fn number(self) -> Option<f64> {
        if let Self::Json(json) = self { json.number() } else { None }
    }

    /// A string's content, for comparing with plain words. It may have its escapes left in.
    #[inline]
    pub fn tag(self) -> &'a str {
        match self {
            Self::Json(json) => json.tag(),
            Self::Cell(column, row) => column.text(row).unwrap_or_default(),
        }
    }

    /// A string's content.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Json(json) => json.text(),
            Self::Cell(column, row) => column.text(row).map(Cow::Borrowed),
        }
    }

    /// A string's content, unless it is empty.
    #[inline]
    pub fn filled(self) -> Option<Cow<'a, str>> {
        self.text().filter(|text| !text.is_empty())
    }

    /// A string's content, or any other value's JSON.
    #[inline]
    pub fn text_or_raw(self) -> Option<Cow<'a, str>> {
        self.text().or_else(|| self.json().text_or_raw())
    }

    /// This value if it is set, else the other.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    #[inline]
    pub fn for_each_member(self, mut visit: impl FnMut(&str, Self)) {
        match self {
            Self::Json(json) if json.is_object() => json.for_each_member(|key, value| visit(key, value.into())),
            Self::Json(_) => {}
            Self::Cell(column, row) => {
                for member in column.members().unwrap_or_default() {
                    visit(member.name(), member.value(row));
                }
            }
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
        let of_json = |items: Vec<Json<'a>>| Either::Left(items.into_iter().map(Self::Json));
        match self {
            Self::Json(json) => of_json(if json.is_array() { json.items() } else { Vec::new() }),
            Self::Cell(column, row) => match column.items(row) {
                Some((items, rows)) => Either::Right(rows.map(|row| items.value(row))),
                None => of_json(Vec::new()),
            },
        }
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

            #[inline]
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
