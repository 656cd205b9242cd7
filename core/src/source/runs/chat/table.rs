//! Reads chat rows from a table, and decodes only the leaf columns that can matter.

use super::header::{Header, Use};
use super::map::ColumnMap;
use super::rows::Rows;
use crate::error::{Error, Result};
use crate::source::input::table::{SAMPLED_ROWS, Table};
use crate::source::runs::attempt::OF_MISFITS;
use crate::source::runs::dialects;
use crate::source::sink::MEDIA;
use crate::source::{Context, Input, ShardName, Sink, file_name};
use crate::value::Value;

/// Returns false if its rows are no chats.
pub fn read_table(input: &Input, table: &Table, context: &Context, sink: &mut Sink) -> Result<bool> {
    let map = context.columns;
    let header = Header::new(table.columns(), map);
    if !header.may_have_messages() {
        return Ok(false);
    }
    let (wants_tools, wants_media, wants_attributes) =
        (sink.wants(OF_MISFITS), sink.wants(MEDIA), sink.wants_attributes());
    let needed = |column: usize, leaf: &[&str]| match header.use_of(column) {
        Some(Use::Whole) => true,
        Some(Use::Messages) => dialects::reads_leaf(leaf),
        None if header.holds_tools(column) && wants_tools => true,
        None if header.holds_media(column) && wants_media => true,
        None => wants_attributes && (!table.is_nested(column) || header.is_metadata(column)),
    };
    let mut rows = Rows::new(input, map);
    let (mut tried, mut has_blank, mut is_chat, mut in_python) = (0, false, false, None);
    table.visit(&needed, 1, |row| {
        if !is_chat {
            let Some(shown) = rows.is_chat(row) else {
                has_blank = true;
                return true;
            };
            is_chat = shown;
        }
        tried += 1;
        in_python = in_python.take().or_else(|| column_in_python(row));
        (rows.sample(row) || !is_chat) && tried < SAMPLED_ROWS
    })?;
    if let Some(column) = in_python {
        let cause = format!("its column `{column}` holds Python's printing of messages, which is not JSON");
        return Err(Error::input(cause).with_hint("write those cells with json.dumps, or save the rows as JSONL"));
    }
    // A file whose attempts all left no messages shows nothing itself, but its set or the user can vouch for it.
    let is_vouched_for = context.read_as.is_some() || ShardName::of(&file_name(input.named_path())).is_some();
    if !is_chat && (tried > 0 || has_blank && !is_vouched_for) {
        return Ok(false);
    }
    if !header.episode.is_empty() {
        table.visit(&|column, _| matches!(header.use_of(column), Some(Use::Whole)), 1, |row| rows.note_episode(row))?;
    }
    table.read(&needed, sink, |sink, record, row| rows.read(sink, record, row))?;
    rows.finish(sink);
    Ok(true)
}

/// That is what pandas and `datasets` write into a CSV cell.
fn column_in_python(row: Value) -> Option<String> {
    let mut found = None;
    row.for_each_member(|name, cell| {
        let is_one = ["[{'role': ", "[{'content': ", "[{'from': "].iter().any(|start| cell.tag().starts_with(start));
        found = found
            .take()
            .or((is_one && ColumnMap::default().message_columns().any(|it| it == name)).then(|| name.into()));
    });
    found
}
