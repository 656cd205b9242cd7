//! Chat rows as an archive of format version 2 has them.

use std::path::Path;

use super::header::Header;
use super::map::ColumnMap;
use super::row::{Row, keys_of};
use super::rows::{Labeller, name_of};
use crate::json::Json;
use crate::model::{Address, Details};
use crate::source::runs::attempt::addresses;
use crate::source::runs::attempt::labels::score_of;
use crate::source::runs::dialects::{Conversation, owned};

/// The address of a stored row. Its own flag of success, which that version passed over, goes into `details`.
pub fn stored_address(file: &Path, record: Json, details: &mut Details) -> Address {
    let map = ColumnMap::default();
    let mut header = Header::new(keys_of(record.into()), &map);
    let row = Row::new(record.into(), &mut header, &map);
    let (labels, (verdict, is_count)) = (row.labels(), row.verdict());
    // A score from any other column was mapped.
    details.verdict = verdict.filter(|_| labels.score.and_then(|(_, value)| score_of(value)) == details.score);
    details.has_count_for_flag = is_count;
    let key = labels.id.and_then(|(_, value)| owned(value));
    Labeller::new(addresses::of_file(file)).address_of(&row, key, details.task.as_deref())
}

/// Calls `make` with the name in a row's id, and the details and conversation that the digest there was made from.
pub fn as_in_version_2<T>(
    record: Json,
    map: &ColumnMap,
    make: impl FnOnce(&str, &Details, &Conversation) -> T,
) -> Option<T> {
    const TASKS: &[&str] = &["task", "task_id", "instance_id", "task_name", "problem_id", "question_id", "prompt_id"];
    let mut header = Header::new(keys_of(record.into()), map).with_tasks(TASKS);
    let row = Row::new(record.into(), &mut header, map);
    let labels = row.labels();
    let mut details = Labeller::default().details_of(&row, labels, true);
    details.score = labels.score.and_then(|(_, value)| score_of(value));
    let given: Option<String> = labels.id.and_then(|(_, value)| owned(value));
    Some(make(&name_of(given.as_deref(), &details), &details, &row.conversation(true)?))
}
