//! The list of the dropped sessions. It is CSV, so that no pattern for the survivors' own files matches it.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use compact_str::ToCompactString;
use itertools::Itertools;

use super::fates::Fates;
use super::files::Files;
use super::plan::Plan;
use crate::dataset::output::stream::{Piece, Stream};
use crate::escape;
use crate::ingest::holdings::Holdings;

/// Why a worker or an earlier try that passes is not written.
const PARENT_DROPPED: &str = "parentDropped";
const PIECE_BYTES: usize = 128 << 10;

pub fn write(plan: &Plan, files: &Files, holdings: &Holdings, fates: &Fates, out: &mut Stream) -> io::Result<()> {
    let mut lines = String::from("source,session_id,dropped_by,written,file,record\n");
    let mut is_listed = vec![false; fates.len()];
    // A million lines have few different reasons.
    let mut reasons: Vec<(&str, Cow<str>)> = Vec::new();
    for (path, pieces) in holdings.pieces.iter().sorted_by_key(|(path, _)| path) {
        let file = files.name_of(Path::new(&**path));
        let [if_dropped, if_written] = [false, true].map(|is_written| format!(",{is_written},{},", cell(&file)));
        for piece in pieces.iter().filter(|piece| !piece.is_copy) {
            let (row, first) = (piece.session as usize, piece.extent.first);
            let is_written = plan.is_written[row];
            if is_written && fates.passes(row) || std::mem::replace(&mut is_listed[row], true) {
                continue;
            }
            let reason = fates.dropped_by(row).unwrap_or(PARENT_DROPPED);
            let known = reasons.iter().position(|(known, _)| *known == reason).unwrap_or_else(|| {
                reasons.push((reason, cell(reason)));
                reasons.len() - 1
            });
            lines.push_str(fates.source(row));
            lines.push(',');
            lines.push_str(&cell(fates.id(row)));
            lines.push(',');
            lines.push_str(&reasons[known].1);
            lines.push_str(if is_written { &if_written } else { &if_dropped });
            if first > 0 {
                lines.push_str(&first.to_compact_string());
            }
            lines.push('\n');
            if lines.len() > PIECE_BYTES {
                out.add(Piece::Text(std::mem::replace(&mut lines, String::with_capacity(2 * PIECE_BYTES))))?;
            }
        }
    }
    out.add(Piece::Text(lines))
}

/// A text as a cell that a spreadsheet takes for text.
fn cell(text: &str) -> Cow<'_, str> {
    // Nearly every id is of these characters, which need no quotes.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & (b'-'..=b'~').contains(&byte));
    if is_plain && text.starts_with(char::is_alphanumeric) {
        return text.into();
    }
    let safe = escape::csv(text);
    if safe.contains([',', '"', '\n']) { format!("\"{}\"", safe.replace('"', "\"\"")).into() } else { safe }
}
