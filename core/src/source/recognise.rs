//! Works out from its first records whose a text file is, or why it is nobody's.

use std::io::{BufReader, Read};

use serde::de::IgnoredAny;

use super::input::container::Container;
use super::input::lines::{Line, Lines};
use super::input::text::{JsonText, decoded, text_of, trim};
use super::input::{Input, compression};
use super::reader::Probe;
use super::record::Malformed;
use super::{ColumnMap, Limits, Reader, claimant, file_name};
use crate::json::{Cursor, Fault, Json, Opening};

/// How many records are tried before a file is given up as unrecognised.
const SAMPLED_RECORDS: usize = 200;
pub const FOREIGN: &str = "not a capture of any known source";

pub enum Recognition {
    By(&'static dyn Reader),
    /// Lines that start as records do, but none that parses.
    Damaged,
    Empty,
    /// It may be a capture, but a limit hides its records.
    PastLimit(Malformed),
    /// With the cause.
    Refused(String),
}

pub fn recognise(
    input: &Input,
    lines: &mut Lines,
    limits: Limits,
    read_as: Option<&'static dyn Reader>,
    columns: &ColumnMap,
) -> Recognition {
    let by_content = by_content(input, lines, limits, read_as, columns);
    if matches!(by_content, Recognition::By(_)) {
        return by_content;
    }
    let name = file_name(input.named_path());
    claimant(Probe::Name(compression::plain_name(&name))).map_or(by_content, Recognition::By)
}

fn by_content(
    input: &Input,
    lines: &mut Lines,
    limits: Limits,
    read_as: Option<&'static dyn Reader>,
    columns: &ColumnMap,
) -> Recognition {
    if Container::starting_with(lines.head(), lines.is_compressed).is_some() {
        return Recognition::Refused("a zip, tar or compressed database under a JSON file's name; rename it".into());
    }
    let is_empty_array = lines.head().iter().filter(|byte| !byte.is_ascii_whitespace()).eq(b"[]");
    if lines.head().is_empty() || is_empty_array {
        return Recognition::Empty;
    }
    let by_opening = || claimant(Probe::Head(lines.head()));
    // A record that is a whole run may be too long to hold.
    let may_be_long = !lines.is_one_record_a_line() || !lines.head().contains(&b'\n');
    let by_keys = || may_be_long.then(|| reader_of_keys(&text_of(lines.head()), columns)).flatten();
    if let Some(reader) = read_as.or_else(by_opening).or_else(by_keys) {
        return Recognition::By(reader);
    }
    let looks_like_json = matches!(lines.head().trim_ascii_start(), [b'{' | b'[', ..]);
    let (mut sampled, mut broken_records, mut has_long_record, mut is_deep) = (0, 0, false, false);
    while sampled < SAMPLED_RECORDS {
        let text = match lines.next() {
            None => break,
            Some((_, Line::Bytes(bytes))) => JsonText::of(bytes),
            Some((_, Line::TooLong)) => {
                has_long_record = true;
                JsonText::of(b"{")
            }
        };
        let text = trim(&text);
        sampled += usize::from(!text.is_empty());
        match reader_of_record(text, limits, columns) {
            Ok(Some(reader)) => return Recognition::By(reader),
            Ok(None) => {}
            Err(Fault::TooDeep) => is_deep = true,
            Err(Fault::Syntax) => broken_records += usize::from(text.starts_with('{') || text.starts_with("[[")),
        }
    }
    if sampled == 0 && lines.head().contains(&0) {
        Recognition::Refused("it holds only NUL bytes, as a file can after a crash".into())
    } else if sampled == 0 {
        Recognition::Empty
    } else if looks_like_json && has_long_record {
        Recognition::PastLimit(Malformed::too_long(limits.line_bytes))
    } else if looks_like_json && is_deep {
        Recognition::PastLimit(Malformed::too_deep(limits.nesting))
    } else if broken_records == sampled && !has_long_record && lines.is_one_record_a_line() {
        Recognition::Damaged
    } else {
        Recognition::Refused(looks_like_json.then(|| first_fault(input, limits)).flatten().unwrap_or(FOREIGN.into()))
    }
}

fn reader_of_keys(text: &str, columns: &ColumnMap) -> Option<&'static dyn Reader> {
    claimant(Probe::Keys(&Opening::of(text), columns))
}

/// An error means that the text is not JSON, or is nested too deeply.
fn reader_of_record(text: &str, limits: Limits, columns: &ColumnMap) -> Result<Option<&'static dyn Reader>, Fault> {
    let claim = |text: &str| {
        let record = Json::parse(text, limits.nesting)?;
        Ok(claimant(Probe::Record(record)).or_else(|| reader_of_keys(text, columns)))
    };
    // Several records may share the line.
    let first_on_line = || Cursor::new(text, limits.nesting).value().ok().and_then(Json::raw);
    claim(text).or_else(|fault: Fault| claim(first_on_line().ok_or(fault)?)?.ok_or(fault).map(Some))
}

/// Where the file's first value goes wrong, if it does.
fn first_fault(input: &Input, limits: Limits) -> Option<String> {
    let text = decoded(compression::open(&input.path).ok()?.0).take(limits.line_bytes as u64);
    let first = serde_json::Deserializer::from_reader(BufReader::new(text)).into_iter::<IgnoredAny>().next()?;
    Some(format!("invalid JSON: {}", first.err()?))
}
