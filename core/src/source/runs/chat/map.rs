//! The user's own names for the columns of chat rows.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::identity;

/// The paths of the usual lists of messages, the likeliest first. Where there are two, the second goes on from the first.
pub const MESSAGES: &[&[&str]] = &[
    &[".messages"],
    &[".conversations"],
    &[".conversation"],
    &[".trajectory"],
    &[".traj"],
    &[".responses_create_params.input", ".response.output"],
    &[".input", ".output"],
    &[".prompt", ".completion"],
    &[".chat"],
    &[".dialog"],
    &[".turns"],
    &[".items"],
    &[".history"],
];

/// The columns of `chat` rows that do not have their usual names. It parses from `messages=COL,task=COL,score=COL,id=COL`.
///
/// A column inside an object is written `outer.inner`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ColumnMap {
    /// The list of messages.
    pub messages: Option<String>,
    /// The problem that a row is an attempt at.
    pub task: Option<String>,
    /// A number or a boolean. It also chooses among Harbor's rewards and Inspect's scorers.
    pub score: Option<String>,
    /// The session's id.
    pub id: Option<String>,
}

impl FromStr for ColumnMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut map = Self::default();
        for pair in text.split(',') {
            let (key, column) =
                pair.split_once('=').filter(|(_, column)| !column.trim().is_empty()).ok_or_else(|| {
                    Error::usage(format!("`{pair}` names no column; write such as messages=dialogue,score=grade"))
                })?;
            let slot = match key.trim() {
                "messages" => &mut map.messages,
                "task" => &mut map.task,
                "score" => &mut map.score,
                "id" => &mut map.id,
                other => return Err(Error::usage(format!("`{other}` is none of messages, task, score and id"))),
            };
            *slot = Some(column.trim().into());
        }
        Ok(map)
    }
}

impl ColumnMap {
    pub(crate) fn named(&self) -> [&Option<String>; 4] {
        [&self.messages, &self.task, &self.score, &self.id]
    }

    /// Zero for the empty map.
    #[doc(hidden)]
    pub fn identity(&self) -> i64 {
        if *self == Self::default() {
            0
        } else {
            identity(&self.named().map(|name| name.as_deref().unwrap_or_default()))
        }
    }

    /// The columns that a row's messages could be in.
    pub(super) fn message_columns(&self) -> impl Iterator<Item = &str> {
        self.messages.as_deref().into_iter().chain(MESSAGES.iter().map(|paths| &paths[0][1..]))
    }
}
