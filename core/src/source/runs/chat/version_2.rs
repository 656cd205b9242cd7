//! Chat rows as an archive of format version 2 has them.

use std::path::Path;

use super::columns::{ColumnMap, Row};
use super::rows::{address_of, details_of};
use crate::json::Json;
use crate::model::{Address, Details};
use crate::source::runs::attempt::addresses;
use crate::source::runs::attempt::labels::score_of;
use crate::source::runs::dialects::{Conversation, owned};
use crate::wording::preview;

/// The address of a stored row. Its own flag of success, which that version passed over, goes into `details`.
pub fn stored_address(file: &Path, record: Json, details: &mut Details) -> Address {
    let map = ColumnMap::default();
    let (row, run) = (Row::new(record, &map), addresses::of_file(file));
    // A score from any other column was mapped.
    details.verdict = row.verdict().filter(|_| row.score().and_then(|(_, value)| score_of(value)) == details.score);
    details.has_count_for_flag = row.has_count_for_flag();
    address_of(&row, &run, row.id().and_then(|(_, value)| owned(value)), details.task.as_deref())
}

/// The name in a row's id, and the details and conversation that the digest there was made from.
pub fn as_in_version_2(record: Json, map: &ColumnMap) -> Option<(String, Details, Conversation)> {
    const TASKS: &[&str] = &["task", "task_id", "instance_id", "task_name", "problem_id", "question_id", "prompt_id"];
    let row = Row::new(record, map);
    let (id, score) = (row.id(), row.score());
    let mut details = details_of(&row, [id, row.find(&map.task, TASKS), score], map);
    details.score = score.and_then(|(_, value)| score_of(value));
    let given: Option<String> = id.and_then(|(_, value)| owned(value));
    let name = given.as_deref().or(details.task.as_deref()).map_or("row".into(), |name| preview(name, 80));
    Some((name, details, row.conversation(true)?))
}
