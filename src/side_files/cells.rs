//! What a spreadsheet's text stands for.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::table::Row;
use crate::error::{Error, Result};

/// A cell as the id that it spells.
pub fn key(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into())
}

/// `17` for `17.0`, which is how pandas writes a column of ids that has a gap.
pub fn whole_number(key: &str) -> Option<&str> {
    key.strip_suffix(".0").filter(|digits| digits.parse::<u64>().is_ok())
}

/// True for digits that a number would not keep: `007`, or more of them than an integer holds.
pub fn is_code(text: &str) -> bool {
    let is_digits = text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && (text.starts_with('0') || text.parse::<i64>().is_err())
}

pub fn is_missing(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let is_formula_error = text.starts_with('#') && text.ends_with(['!', '?']);
    is_formula_error || ["", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null", "<na>"].contains(&text.as_str())
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "wahr" | "vrai" | "verdadero" => Some(true),
        "false" | "no" | "n" | "falsch" | "faux" | "falso" => Some(false),
        _ => None,
    }
}

/// How one column of one file writes its numbers.
#[derive(Default)]
pub struct Numbers {
    has_decimal_points: bool,
    has_decimal_commas: bool,
}

impl Numbers {
    /// A cell that can be read in only one way, such as `0,5`, settles how one such as `12.500` is.
    pub fn of_column<'a>(cells: impl Iterator<Item = &'a Value>) -> Self {
        let mut style = Self::default();
        for [with_point, with_comma] in cells.filter_map(Value::as_str).map(readings) {
            style.has_decimal_points |= with_point.is_some() && with_comma.is_none();
            style.has_decimal_commas |= with_comma.is_some() && with_point.is_none();
        }
        style
    }

    /// Nothing if it is no number.
    pub fn read(&self, text: &str, row: &Row) -> Result<Option<Value>> {
        let (with_point, with_comma) = match readings(text) {
            [Some(with_point), Some(with_comma)] if with_point != with_comma => (with_point, with_comma),
            [with_point, with_comma] => return Ok(with_point.or(with_comma)),
        };
        match (self.has_decimal_points, self.has_decimal_commas) {
            (true, false) => Ok(Some(with_point)),
            (false, true) => Ok(Some(with_comma)),
            // Semicolons part the cells where a comma is the decimal mark.
            (false, false) if text.contains(',') && row.has_semicolons => Ok(Some(with_comma)),
            (false, false) if text.contains('.') && !row.has_semicolons => Ok(Some(with_point)),
            _ => Err(Error::input(format!("{}: {text} could be {with_point} or {with_comma}", row.place)).with_hint(
                "write thousands with no mark between them, and a fraction with a decimal point and a fourth decimal",
            )),
        }
    }
}

pub fn is_number(text: &str) -> bool {
    readings(text).iter().any(Option::is_some)
}

/// The number that `text` is where a point is the decimal mark, and where a comma is.
fn readings(text: &str) -> [Option<Value>; 2] {
    let percent = text.trim().strip_suffix('%');
    let text = bare(percent.unwrap_or(text));
    let swapped = text.split(',').map(|part| part.replace('.', ",")).join(".");
    [text, swapped].map(|text| {
        static GROUPED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").expect("valid"));
        let plain = if GROUPED.is_match(&text) { text.replace(',', "") } else { text };
        // Moving the point in the text makes 33.3% exactly 0.333, which a division would not.
        let plain = if percent.is_some() { plain + "e-2" } else { plain };
        let float = || plain.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
        plain.parse::<i64>().ok().map(Value::from).or_else(float)
    })
}

/// Without the sign of a currency cell or spaces between thousands, and with plain digits and a plain minus.
fn bare(text: &str) -> String {
    static SPACED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[-+]?\d{1,3}(\s\d{3})+([.,]\d+)?$").expect("valid"));
    let narrow = |letter| match letter {
        '！'..='～' => char::from_u32(u32::from(letter) - 0xfee0).unwrap_or(letter),
        '−' => '-',
        _ => letter,
    };
    let text: String =
        text.trim_matches(|letter: char| letter == '$' || letter.is_whitespace()).chars().map(narrow).collect();
    if SPACED.is_match(&text) { text.split_whitespace().collect() } else { text }
}
