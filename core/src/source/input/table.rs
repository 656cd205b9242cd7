//! Files of rows and columns: Parquet, Arrow and CSV. Each gives its rows as values, as JSONL does.

use std::path::Path;

use super::{Input, arrow, csv, parquet};
use crate::error::Result;
use crate::model::{EventColumns, Layout};
use crate::source::record::{Malformed, Place, Record};
use crate::source::{Limits, Sink};
use crate::value::Value;

/// How many rows are tried before a file is given up as holding none that is wanted.
pub const SAMPLED_ROWS: usize = 200;
/// A damaged footer can claim any number of rows, so no more room than this is made for them at once.
const MOST_EXPECTED_ROWS: u64 = 1 << 22;

pub const PAYLOAD: EventColumns = EventColumns::of(&["payload"]);

/// Says whether a column has to be decoded. It is given the column's number and, if that is a list of structs, the
/// names of the members that lead to one leaf. Only Parquet can leave a column out.
pub type Wanted<'a> = &'a dyn Fn(usize, &[&str]) -> bool;
pub const EVERY_COLUMN: Wanted = &|_, _| true;

pub enum Table {
    Parquet(parquet::File),
    Arrow(arrow::File),
    Csv(csv::File),
}

impl Table {
    /// Nothing if the file is no table. `head` is the start of its content, after any decompression.
    pub fn open(input: &Input, head: &[u8], limits: Limits) -> Result<Option<Self>> {
        let path: &Path = &input.path;
        Ok(Some(match head {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet(parquet::File::open(path, limits)?),
            _ if arrow::is_start(head) => Self::Arrow(arrow::File::open(path, limits)?),
            _ if csv::is_one(input.named_path(), head) => Self::Csv(csv::File::open(path, limits)?),
            _ => return Ok(None),
        }))
    }

    pub fn columns(&self) -> Vec<String> {
        let schema = match self {
            Self::Parquet(file) => file.schema(),
            Self::Arrow(file) => &file.schema,
            Self::Csv(file) => return file.columns.clone(),
        };
        schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// An object that has its columns as keys, which is what readers are shown of it.
    pub fn outline(&self) -> String {
        serde_json::Value::from_iter(self.columns().into_iter().map(|name| (name, ()))).to_string()
    }

    /// True for a column of lists or structs, whose decoding is worth sparing.
    pub fn is_nested(&self, column: usize) -> bool {
        matches!(self, Self::Parquet(file) if file.schema().field(column).data_type().is_nested())
    }

    /// Goes through the rows in order until `visit` returns false.
    pub fn visit(&self, wanted: Wanted, threads: usize, mut visit: impl FnMut(Value) -> bool) -> Result<()> {
        match self {
            Self::Parquet(file) => file.visit(&file.projection(wanted), threads, visit),
            Self::Arrow(file) => file.visit(visit),
            Self::Csv(file) => file.visit(|_, row| row.map_or(true, &mut visit)),
        }
    }

    /// Reads each row as a record. It is written out as JSON only if its payload is wanted.
    pub fn read(
        &self,
        wanted: Wanted,
        sink: &mut Sink,
        mut read: impl FnMut(&mut Sink, &mut Record, Value) -> Result<(), Malformed>,
    ) -> Result<()> {
        let layout = match self {
            Self::Parquet(file) => {
                sink.expect_sessions(file.rows().min(MOST_EXPECTED_ROWS) as usize);
                Layout::Rows
            }
            Self::Arrow(_) => Layout::Batches,
            Self::Csv(_) => Layout::Delimited,
        };
        let (has_payload, threads, mut number) = (sink.wants(PAYLOAD), sink.threads, 0);
        let mut read_row = |line: Option<i64>, row: Result<Value, Malformed>| {
            let place = Place { line, index: line.is_none().then_some(number), ..Place::default() };
            number += 1;
            sink.leave_session();
            sink.expect_records(1);
            sink.at_record(layout, number);
            let text =
                row.as_ref().ok().filter(|_| has_payload && sink.wants_record()).and_then(|row| row.json().raw());
            sink.read(place, text.unwrap_or_default(), |sink, record| read(sink, record, row?));
            !sink.has_reached_limit()
        };
        match self {
            Self::Csv(file) => file.visit(|line, row| read_row(Some(line), row))?,
            _ => self.visit(if has_payload { EVERY_COLUMN } else { wanted }, threads, |row| read_row(None, Ok(row)))?,
        }
        if let Self::Parquet(file) = self {
            sink.expect_records(file.rows().saturating_sub(number.unsigned_abs()));
        }
        Ok(())
    }
}
