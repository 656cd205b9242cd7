//! Reads a small table as people save one: CSV, TSV, JSON, JSON lines, TOML, Parquet or a workbook.

use std::path::Path;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::shapes::{self, KEY};
use super::workbook;
use crate::error::{AtPath, Error, Result};
use crate::model::column_name;
use crate::source::{self, JsonText};

pub(super) const MOST_ROWS_ABOVE_HEADER: usize = 20;
const DELIMITERS: [u8; 4] = *b",;\t|";

pub enum Content {
    Rows(Vec<Row>),
    /// Text that is none of the formats that say what they are.
    Text(String),
}

pub struct Row {
    /// Such as `ratings.csv:3`.
    pub place: String,
    /// Each column's name, in lower case with `_` between its words, and its value.
    pub cells: Vec<(String, Value)>,
    /// It is from a file whose cells are parted by semicolons.
    pub has_semicolons: bool,
}

impl Row {
    pub(super) fn new(place: String, cells: impl IntoIterator<Item = (String, Value)>) -> Self {
        let cells = cells.into_iter().map(|(name, value)| (column_name(&name), value)).collect();
        Self { place, cells, has_semicolons: false }
    }

    /// The first of these columns that it has a value in.
    pub fn get(&self, names: &[&str]) -> Option<&Value> {
        let filled = |name: &&str| self.cells.iter().find(|(own, value)| own == name && !value.is_null());
        names.iter().find_map(filled).map(|(_, value)| value)
    }
}

/// Any format that has columns. `keys` are the columns that can name a row, by which the header is known.
pub fn read_rows(path: &Path, keys: &[&str]) -> Result<Vec<Row>> {
    match read(path, keys)? {
        Content::Rows(rows) => Ok(rows),
        Content::Text(text) => delimited(path, &text, keys).map_err(|error| match values(&text) {
            Err(fault) if has_extension(path, &["json", "jsonl"]) => not_json(path, &fault),
            _ => error,
        }),
    }
}

pub fn read(path: &Path, keys: &[&str]) -> Result<Content> {
    let bytes = source::read_whole(path, 2 << 30, "keep only the rows and columns that are needed").at("read", path)?;
    let refuse = |cause: &str, hint: &str| Err(Error::input(format!("{} {cause}", path.display())).with_hint(hint));
    if bytes.starts_with(b"PAR1") {
        return Ok(Content::Rows(json_rows(path, source::parquet_rows(&bytes).at("read", path)?, keys)));
    }
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Ok(Content::Rows(workbook::rows(path, bytes, keys)?));
    }
    let text = source::exact_text(bytes)
        .at("read", path)
        .map_err(|error| error.with_hint("save it as UTF-8; in a spreadsheet, as CSV UTF-8"))?;
    if text.trim().is_empty() {
        return refuse("is empty", "check that it was saved");
    }
    if has_extension(path, &["toml"]) {
        let table: toml::Table =
            text.parse().map_err(|error| Error::input(format!("{}: {error}", path.display())).with_source(error))?;
        return Ok(Content::Rows(json_rows(path, vec![serde_json::to_value(table)?], keys)));
    }
    if !text.trim_start().starts_with(['{', '[']) || !has_extension(path, &["json", "jsonl"]) && values(&text).is_err()
    {
        return Ok(Content::Text(text));
    }
    let values = values(&text).map_err(|error| not_json(path, &error))?;
    Ok(Content::Rows(json_rows(path, values, keys)))
}

fn not_json(path: &Path, error: &serde_json::Error) -> Error {
    Error::input(format!("{} is not valid JSON: {error}", path.display()))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    source::plain_name(&name).rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}

fn values(text: &str) -> serde_json::Result<Vec<Value>> {
    serde_json::Deserializer::from_str(&JsonText::of(text.as_bytes())).into_iter().collect()
}

fn json_rows(path: &Path, values: Vec<Value>, keys: &[&str]) -> Vec<Row> {
    let listed = match <[Value; 1]>::try_from(values) {
        Ok([only]) if has_extension(path, &["jsonl", "parquet"]) && shapes::has_key(&only, keys) => {
            vec![shapes::as_row(only)]
        }
        Ok([only]) => shapes::rows_in(only, keys),
        Err(several) => several.into_iter().map(shapes::as_row).collect(),
    };
    (1..).zip(listed).map(|(number, cells)| Row::new(format!("{} row {number}", path.display()), cells)).collect()
}

pub fn delimited(path: &Path, text: &str, keys: &[&str]) -> Result<Vec<Row>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let reader = |delimiter: u8| {
        // A program that quotes cells does so properly, and many that write TSV quote none.
        let has_quoting = delimiter != b'\t' || open_quote(&text, delimiter).is_none();
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).quoting(has_quoting).has_headers(false).flexible(true).from_reader(text.as_bytes())
    };
    let is_filled =
        |record: &csv::StringRecord| record.iter().any(|cell| !cell.trim_matches([' ', '\t', ',', ';']).is_empty());
    // A title, or Excel's `sep=;`, can stand above the header.
    let header_with = |delimiter: u8| {
        let opening =
            reader(delimiter).into_records().flatten().filter(is_filled).take(MOST_ROWS_ABOVE_HEADER).collect_vec();
        let names_a_key = |record: &csv::StringRecord| {
            record.iter().map(column_name).any(|name| name != KEY && keys.contains(&name.as_str()))
        };
        let place = opening.iter().position(names_a_key);
        (place.is_some(), opening.get(place.unwrap_or(0)).map(|header| header.len()), place.unwrap_or(0), delimiter)
    };
    let headers = DELIMITERS.into_iter().rev().map(header_with);
    let (_, _, rows_above, delimiter) =
        headers.max_by_key(|(names_a_key, width, ..)| (*names_a_key, *width)).unwrap_or_default();
    let records: Vec<_> = reader(delimiter)
        .into_records()
        .try_collect()
        .map_err(|error| Error::input(format!("{}: {error}", path.display())))?;
    let mut records = records.into_iter().filter(is_filled).skip(rows_above);
    let header = records.next().unwrap_or_default();
    let start = header.position().map_or(0, |start| start.byte() as usize);
    if let Some(at) = open_quote(&text[start..], delimiter).filter(|_| delimiter != b'\t') {
        let place = format!("{}:{}", path.display(), text[..start + at].matches('\n').count() + 1);
        return Err(Error::input(format!("{place} has a cell that opens with a quote and does not end with one"))
            .with_hint("put quotes around the whole cell, and double each quote inside it"));
    }
    let mut rows = Vec::new();
    for record in records.filter(|record| *record != header) {
        let position = record.position().cloned().unwrap_or_else(csv::Position::new);
        // A record's position is that of the blank lines above it.
        let blank_lines = text[position.byte() as usize..].bytes().take_while(|byte| *byte == b'\n').count();
        let place = format!("{}:{}", path.display(), position.line() + blank_lines as u64);
        if record.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(Error::input(format!(
                "{place} has {} cells, and its header has {}",
                record.len(),
                header.len()
            ))
            .with_hint("put quotes around a cell that holds the delimiter, such as a number with a decimal comma"));
        }
        let value = |cell: &str| Some(cell.trim()).filter(|cell| !cell.is_empty()).into();
        let cells = header.iter().zip(&record).filter(|(name, _)| !column_name(name).is_empty());
        let row = Row::new(place, cells.map(|(name, cell)| (name.to_owned(), value(cell))));
        rows.push(Row { has_semicolons: delimiter == b';', ..row });
    }
    Ok(rows)
}

/// Where the first cell starts that opens with a quote and does not end with one.
///
/// The CSV reader would take the rows below it for more of that cell, or drop its quotes.
fn open_quote(text: &str, delimiter: u8) -> Option<usize> {
    let ends = format!(r"\n\x{delimiter:02x}");
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|)(?:[{ends}]|\z)"#);
    let sound_cells = Regex::new(&format!(r"\A(?:{cell})*")).expect("valid");
    Some(sound_cells.find(text)?.end()).filter(|end| *end < text.len())
}
