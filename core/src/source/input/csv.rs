//! CSV and TSV whose cells may hold JSON. A row is read as the object that its JSONL twin has.

use std::io::Read;
use std::path::{Path, PathBuf};

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::compression::{open_limited, plain_name};
use super::container::damaged;
use super::limit::is_past_limit;
use super::text::{JsonText, decoded, text_of};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::source::record::Malformed;
use crate::source::{Limits, file_name};
use crate::value::Value;

/// Only its name tells such a file from any other text.
pub fn is_one(path: &Path, head: &[u8]) -> bool {
    let has_ending = |(_, ending): (&str, &str)| ["csv", "tsv"].iter().any(|known| ending.eq_ignore_ascii_case(known));
    plain_name(&file_name(path)).rsplit_once('.').is_some_and(has_ending) && !matches!(head, [] | [b'{' | b'[', ..])
}

pub struct File {
    path: PathBuf,
    limits: Limits,
    delimiter: u8,
    pub columns: Vec<String>,
}

impl File {
    pub fn open(path: &Path, limits: Limits) -> Result<Self> {
        let with = |delimiter: u8| -> Result<Self> {
            let mut file = Self { path: path.into(), limits, delimiter, columns: Vec::new() };
            file.columns =
                file.records()?.byte_headers().map_err(failure)?.iter().map(|name| text_of(name).into()).collect();
            Ok(file)
        };
        // Spreadsheets in many countries write semicolons.
        let files = b";\t,".iter().copied().map(with).collect::<Result<Vec<_>>>()?;
        Ok(files.into_iter().max_by_key(|file| file.columns.len()).expect("there are three"))
    }

    /// Its positions count the bytes of its text as UTF-8.
    pub fn records(&self) -> Result<Reader<Box<dyn Read>>> {
        let text = decoded(open_limited(&self.path, self.limits)?);
        Ok(ReaderBuilder::new().delimiter(self.delimiter).flexible(true).from_reader(text))
    }

    /// Gives `visit` each row with its line, until it returns false.
    pub fn visit(&self, mut visit: impl FnMut(i64, Result<Value, Malformed>) -> bool) -> Result<()> {
        let (mut records, mut record) = (self.records()?, ByteRecord::new());
        records.byte_headers().map_err(failure)?;
        // The reader stops between the two bytes of a CRLF, and so has not counted that line yet.
        let counted_breaks = records.position().line().min(2) - 1;
        while records.read_byte_record(&mut record).map_err(failure)? {
            let inner_breaks = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64;
            // Its own position is that of any blank lines above it. A last record may end without a line break.
            let earliest = record.position().map_or(1, csv::Position::line) + 1 - counted_breaks;
            let line = earliest.max(records.position().line() - inner_breaks - counted_breaks);
            let (json, cells) = (self.json_of(&record), record.len());
            let row = match cells == self.columns.len() {
                true => Ok(Json::trusted(&json).into()),
                false => {
                    Err(Malformed::shape(format!("it has {cells} cells, and its header has {}", self.columns.len())))
                }
            };
            if !visit(line.cast_signed(), row) {
                break;
            }
        }
        Ok(())
    }

    fn json_of(&self, record: &ByteRecord) -> String {
        let member = |(name, cell): (&String, &[u8])| {
            let text = JsonText::of(cell);
            let value = match Json::parse(&text, self.limits.nesting).ok().filter(|json| !json.is_string()) {
                _ if cell.is_empty() => "null".into(),
                _ if matches!(&*text, "True" | "False" | "TRUE" | "FALSE") => text.to_lowercase(),
                Some(json) if json.is_set() => json.raw().unwrap_or_default().into(),
                _ => serde_json::Value::from(text_of(cell)).to_string(),
            };
            format!("{}:{value}", serde_json::Value::from(name.as_str()))
        };
        format!("{{{}}}", itertools::join(self.columns.iter().zip(record).map(member), ","))
    }
}

fn failure(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) if is_past_limit(&error) => error.into(),
        csv::ErrorKind::Io(error) => damaged(error),
        other => damaged(format_args!("{other:?}")),
    }
}
