//! The other engines, and how each spells a string and a name.

use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::analysis::frame::quoted;

/// An engine that can run a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Dialect {
    /// DuckDB.
    Duckdb,
    /// Spark SQL.
    Spark,
}

impl Dialect {
    pub(crate) fn pick<T>(self, duckdb: T, spark: T) -> T {
        match self {
            Self::Duckdb => duckdb,
            Self::Spark => spark,
        }
    }

    /// A string literal on one line, so that a script can be split into statements at its blank lines.
    pub(crate) fn string(self, text: &str) -> String {
        let mut escaped = String::new();
        for character in text.chars() {
            let code = u32::from(character);
            match (self, character) {
                (Self::Duckdb, '\'') => escaped += "''",
                (Self::Duckdb, _) if character.is_control() => escaped += &format!("' || chr({code}) || '"),
                (Self::Spark, '\'' | '\\') => escaped.extend(['\\', character]),
                // Spark replaces `${name}` with a setting's value, even inside a string.
                (Self::Spark, _) if character.is_control() || character == '$' => escaped += &format!("\\u{code:04x}"),
                _ => escaped.push(character),
            }
        }
        match self {
            Self::Duckdb if text.contains(char::is_control) => format!("('{escaped}')"),
            Self::Duckdb => quoted(text),
            Self::Spark => format!("'{escaped}'"),
        }
    }

    pub(crate) fn identifier(self, name: &str) -> String {
        let quote = self.pick("\"", "`");
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }
}
