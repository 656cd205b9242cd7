//! Separates records that share a line, as when two processes append to one file or one dies in mid-write.

use super::text::trim;
use crate::json::{Cursor, Json};

/// The pieces of a line that is not one JSON value: whole records, and the torn text between them.
pub fn pieces(line: &str, nesting: usize, is_record: impl Fn(Json) -> bool) -> Vec<&str> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for start in memchr::memchr_iter(b'{', line.as_bytes()) {
        // Inside a whole record, or after a key: a record that a torn one embeds is not a record of its own.
        if start < done || is_embedded(line, start, done, nesting) {
            continue;
        }
        let Some(record) = record_at(line, start, nesting).filter(|record| is_record(*record)) else { continue };
        let end = start + record.raw().map_or(0, str::len);
        pieces.extend([&line[done..start], &line[start..end]]);
        done = end;
    }
    pieces.push(&line[done..]);
    pieces.into_iter().map(trim).filter(|piece| !piece.is_empty()).collect()
}

fn record_at(line: &str, start: usize, nesting: usize) -> Option<Json<'_>> {
    Cursor::new(&line[start..], nesting).value().ok()
}

/// A value that its record goes on after.
fn is_embedded(line: &str, start: usize, done: usize, nesting: usize) -> bool {
    let rest = |record: Json| line[start + record.raw().map_or(0, str::len)..].trim_start();
    start > done && record_at(line, start, nesting).is_some_and(|record| rest(record).starts_with([',', '}', ']']))
}
