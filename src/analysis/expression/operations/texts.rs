//! Text. Places and lengths count Unicode code points, from 1.

use polars::prelude::{Expr, lit};

use super::operation::{Compute, Operation, rows};
use crate::analysis::expression::value::Type::{Boolean, Float, Integer, Text};
use crate::analysis::expression::value::Value;

fn text(text: impl Into<String>) -> Option<Value> {
    Some(Value::Text(text.into()))
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The characters from the place `first` up to, and without, the place `end`.
fn between(whole: &str, first: i64, end: i64) -> Option<Value> {
    let before = |place: i64| usize::try_from(place - 1).unwrap_or(0);
    text(whole.chars().take(before(end)).skip(before(first)).collect::<String>())
}

fn split_part(row: &[&Value]) -> Option<Value> {
    let (whole, separator, place) = (row[0].text()?, row[1].text()?, row[2].integer()?);
    if separator.is_empty() || place == 0 {
        return None;
    }
    let parts: Vec<&str> = whole.split(separator).collect();
    let index = if place > 0 { place - 1 } else { parts.len() as i64 + place };
    text(usize::try_from(index).ok().and_then(|index| parts.get(index).copied()).unwrap_or_default())
}

fn test(row: &[&Value], holds: fn(&str, &str) -> bool) -> Option<Value> {
    Some(Value::Boolean(holds(row[0].text()?, row[1].text()?)))
}

fn trimmed(row: &[&Value], trim: for<'a> fn(&'a str, &[char]) -> &'a str) -> Option<Value> {
    text(trim(row[0].text()?, &row[1].text()?.chars().collect::<Vec<_>>()))
}

/// Their integers have been through [`PLACE`].
#[rustfmt::skip]
pub static TEXTS: &[Operation] = &[
    rows("||", &[Text, Text], Text, |row| text([row[0].text()?, row[1].text()?].concat())).sql("({0} || {1})"),
    rows("length", &[Text], Integer, |row| Some(Value::Integer(length(row[0].text()?))))
        .sql("CAST(length({0}) AS BIGINT)"),
    rows("octet_length", &[Text], Integer, |row| Some(Value::Integer(row[0].text()?.len() as i64)))
        .duckdb("strlen({0})").spark("CAST(octet_length({0}) AS BIGINT)"),
    // DuckDB maps each letter to one letter. These are the common ones that become two.
    rows("lower", &[Text], Text, |row| text(row[0].text()?.to_lowercase()))
        .duckdb("lower(replace({0}, 'İ', 'i' || chr(775)))").spark("lower({0})"),
    rows("upper", &[Text], Text, |row| text(row[0].text()?.to_uppercase()))
        .duckdb("upper(replace({0}, 'ß', 'SS'))").spark("upper({0})"),

    rows("starts_with", &[Text, Text], Boolean, |row| test(row, |whole, part| whole.starts_with(part)))
        .duckdb("starts_with({0}, {1})").spark("startswith({0}, {1})"),
    rows("ends_with", &[Text, Text], Boolean, |row| test(row, |whole, part| whole.ends_with(part)))
        .duckdb("ends_with({0}, {1})").spark("endswith({0}, {1})"),
    rows("contains", &[Text, Text], Boolean, |row| test(row, |whole, part| whole.contains(part)))
        .sql("contains({0}, {1})"),
    rows("strpos", &[Text, Text], Integer, |row| {
        let whole = row[0].text()?;
        Some(Value::Integer(whole.find(row[1].text()?).map_or(0, |byte| length(&whole[..byte]) + 1)))
    }).sql("CAST(instr({0}, {1}) AS BIGINT)"),

    rows("trim", &[Text, Text], Text, |row| trimmed(row, |whole, set| whole.trim_matches(set)))
        .duckdb("trim({0}, {1})").spark("trim(BOTH {1} FROM {0})"),
    rows("ltrim", &[Text, Text], Text, |row| trimmed(row, |whole, set| whole.trim_start_matches(set)))
        .duckdb("ltrim({0}, {1})").spark("trim(LEADING {1} FROM {0})"),
    rows("rtrim", &[Text, Text], Text, |row| trimmed(row, |whole, set| whole.trim_end_matches(set)))
        .duckdb("rtrim({0}, {1})").spark("trim(TRAILING {1} FROM {0})"),
    rows("replace", &[Text, Text, Text], Text, |row| {
        let (whole, old, new) = (row[0].text()?, row[1].text()?, row[2].text()?);
        if old.is_empty() { text(whole) } else { text(whole.replace(old, new)) }
    }).sql("replace({0}, {1}, {2})"),

    rows("substr", &[Text, Integer], Text, |row| between(row[0].text()?, row[1].integer()?, i64::MAX))
        .sql("substr({0}, CASE WHEN {1} < 1 THEN 1 ELSE {1} END)"),
    rows("substr", &[Text, Integer, Integer], Text, |row| {
        let (first, count) = (row[1].integer()?, row[2].integer().filter(|count| *count >= 0)?);
        between(row[0].text()?, first, first + count)
    }).sql("CASE WHEN {1} IS NOT NULL AND {2} >= 0 \
        THEN substr({0}, greatest({1}, 1), greatest({1} + {2} - greatest({1}, 1), 0)) END"),
    rows("left", &[Text, Integer], Text, |row| {
        let (whole, count) = (row[0].text()?, row[1].integer()?);
        between(whole, 1, 1 + if count < 0 { length(whole) + count } else { count })
    }).sql("substr({0}, 1, CASE WHEN {1} < 0 THEN greatest(length({0}) + {1}, 0) ELSE {1} END)"),
    rows("right", &[Text, Integer], Text, |row| {
        let (whole, count) = (row[0].text()?, row[1].integer()?);
        between(whole, 1 + if count < 0 { -count } else { length(whole) - count }, i64::MAX)
    }).sql("substr({0}, 1 + CASE WHEN {1} < 0 THEN 0 - {1} WHEN {1} >= 0 THEN greatest(length({0}) - {1}, 0) END)"),
    rows("split_part", &[Text, Text, Integer], Text, split_part)
        .sql("CASE WHEN {0} IS NOT NULL AND {1} <> '' AND {2} <> 0 THEN split_part({0}, {1}, {2}) END"),
];

/// Keeps a place or a length, and the sum of two, within the 32 bits that Spark takes.
pub static PLACE: Operation = rows("place", &[Integer], Integer, |row| {
    Some(Value::Integer(row[0].integer()?.clamp(-1_000_000_000, 1_000_000_000)))
})
.sql("CASE WHEN {0} > 1000000000 THEN 1000000000 WHEN {0} < -1000000000 THEN -1000000000 ELSE {0} END");

/// A pattern that differs from row to row cannot be translated for another engine.
pub static MATCHES_COLUMN: Operation = Operation::new(
    "a pattern that is not a constant",
    &[Text, Text],
    Boolean,
    Compute::Binary(|text: Expr, pattern| text.str().contains(pattern, false)),
);

pub static BOOLEAN_TO_TEXT: Operation =
    rows("CAST", &[Boolean], Text, |row| text(row[0].boolean()?.to_string())).sql("CAST({0} AS STRING)");

pub static INTEGER_TO_TEXT: Operation =
    rows("CAST", &[Integer], Text, |row| text(row[0].integer()?.to_string())).sql("CAST({0} AS STRING)");

/// The engines each switch to exponents at another size.
pub static FLOAT_TO_TEXT: Operation =
    rows("a cast of a float to text", &[Float], Text, |row| text(format!("{:?}", row[0].float()?)));

// The engines' own casts also take such forms as `0x1F`, `1_000` and `1d`.
pub static TEXT_TO_INTEGER: Operation =
    rows("CAST", &[Text], Integer, |row| row[0].text()?.trim_matches(' ').parse().ok().map(Value::Integer))
        .duckdb(r"TRY_CAST(regexp_extract({0}, '\A *([+-]?[0-9]+) *\z', 1) AS BIGINT)")
        .spark(r"try_cast(regexp_extract({0}, '\\A *([+-]?[0-9]+) *\\z', 1) AS BIGINT)");

pub static TEXT_TO_FLOAT: Operation = rows("CAST", &[Text], Float, |row| {
    row[0].text()?.trim_matches(' ').parse().ok().map(Value::finite)
})
.duckdb(r"TRY_CAST(regexp_extract({0}, '\A *([+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?) *\z', 1) AS DOUBLE)")
.spark(r"try_cast(regexp_extract({0}, '\\A *([+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?) *\\z', 1) AS DOUBLE)")
.unbounded();

pub static TEXT_TO_BOOLEAN: Operation =
    rows("CAST", &[Text], Boolean, |row| row[0].text()?.to_lowercase().parse().ok().map(Value::Boolean))
        .sql("CASE lower({0}) WHEN 'true' THEN true WHEN 'false' THEN false END");

/// A text that sorts as the version does: its numbers have ten digits, and `1.0-beta` comes before `1.0`.
pub fn in_version_order(version: Expr) -> Expr {
    let replaced = |text: Expr, pattern, by| text.str().replace_all(lit(pattern), lit(by), false);
    let padded = replaced(replaced(version, "([0-9]+)", "0000000000$1"), "0*([0-9]{10})", "$1");
    replaced(padded, "-", "!") + lit("#")
}

/// A template cannot hold a brace, so the ten digits are written out.
pub const VERSION_ORDER: Operation = Operation::new("version order", &[Text], Text, Compute::Unary(in_version_order))
    .duckdb(r"(replace(regexp_replace(regexp_replace({0}, '(\d+)', '0000000000\1', 'g'), '0*(\d\d\d\d\d\d\d\d\d\d)', '\1', 'g'), '-', '!') || '#')")
    .spark(r"(replace(regexp_replace(regexp_replace({0}, r'(\d+)', '0000000000$1'), r'0*(\d\d\d\d\d\d\d\d\d\d)', '$1'), '-', '!') || '#')");
