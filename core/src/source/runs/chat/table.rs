//! Reads chat rows from Parquet, and decodes only the leaf columns that can matter.

use parquet::arrow::ProjectionMask;

use super::header::{Header, Use};
use super::map::ColumnMap;
use super::rows::Rows;
use crate::error::Result;
use crate::source::input::parquet::{File, PAYLOAD};
use crate::source::runs::attempt::OF_MISFITS;
use crate::source::runs::dialects;
use crate::source::sink::MEDIA;
use crate::source::{Input, Sink};

/// Returns false if its rows are no chats.
pub fn read_table(input: &Input, map: &ColumnMap, sink: &mut Sink) -> Result<bool> {
    let file = File::open(&input.path, sink.limits)?;
    let fields = file.schema().fields();
    let header = Header::new(fields.iter().map(|field| field.name().clone()).collect(), map);
    let may_be_attributes = |column: usize| !fields[column].data_type().is_nested() || header.is_metadata(column);
    let needed = file.projection(|column, member| match header.use_of(column) {
        Some(Use::Whole) => true,
        Some(Use::Messages) => member.is_none_or(dialects::reads_member),
        None if header.holds_tools(column) && sink.wants(OF_MISFITS) => true,
        None if header.holds_media(column) && sink.wants(MEDIA) => true,
        None => sink.wants_attributes() && may_be_attributes(column),
    });
    let mut rows = Rows::new(input, map);
    if header.messages.is_empty() || !file.starts_with(&needed, |row| rows.is_chat(row))? {
        return Ok(false);
    }
    if !header.episode.is_empty() {
        let labels = file.projection(|column, _| matches!(header.use_of(column), Some(Use::Whole)));
        file.visit(&labels, 1, |row| rows.note_episode(row))?;
    }
    let columns = if sink.wants(PAYLOAD) { ProjectionMask::all() } else { needed };
    file.read(&columns, sink.threads, sink, |sink, record, row| rows.read(sink, record, row))?;
    rows.finish(sink);
    Ok(true)
}
