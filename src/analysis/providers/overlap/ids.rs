//! Finds a benchmark's ids in sessions: in their tasks, whatever prefix those have, and in their other ids.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use polars::prelude::*;

use crate::analysis::columns::added::ATTRIBUTE;
use crate::error::{Error, Result};
use crate::model::identity;
use crate::wording::{counted, listed};

/// The names of the columns that hold a task's id, in a benchmark's file or among a session's attributes.
pub const ID_COLUMNS: [&str; 8] =
    ["task", "task_id", "instance_id", "task_name", "problem_id", "question_id", "sample_id", "id"];

/// What a benchmark's file lists, each with the number of its row there.
#[derive(Debug, Default, PartialEq)]
pub struct Ids {
    ids: HashMap<String, usize>,
    /// Its other cells. They may be ids, but also such as a repository's name, so they are looked for only in `task`.
    /// They are held as digests, since together they are the whole file.
    cells: HashMap<i64, usize>,
}

/// An id that was found in a session.
pub struct Found {
    pub column: String,
    pub value: String,
    /// What stands before the id in the value, such as `law/`.
    prefix: String,
    /// The id has no letter, such as `17`, and so does not tell which benchmark it is of.
    is_bare: bool,
    pub row_in_file: usize,
}

fn is_bare(id: &str) -> bool {
    !id.contains(char::is_alphabetic)
}

impl Ids {
    pub fn add<'a>(&mut self, row: usize, ids: impl Iterator<Item = String>, cells: impl Iterator<Item = &'a str>) {
        ids.for_each(|id| _ = self.ids.entry(id).or_insert(row));
        cells.for_each(|cell| _ = self.cells.entry(identity(&[cell])).or_insert(row));
    }

    /// For each session, the first id that is found in it. One with a letter comes before a bare one.
    pub fn find(&self, sessions: &DataFrame) -> Result<Vec<Option<Found>>> {
        let has_task = sessions.column("task")?.is_not_null().iter().map(|has| has == Some(true)).collect_vec();
        let attributes = sessions.columns().iter().map(|column| column.name().as_str());
        let names =
            ["task", "name", "session_id"].into_iter().chain(attributes.filter(|name| name.starts_with(ATTRIBUTE)));
        let mut found: Vec<Option<Found>> = has_task.iter().map(|_| None).collect();
        for column in names {
            let is_id_column = column.strip_prefix(ATTRIBUTE).is_none_or(|name| ID_COLUMNS.contains(&name));
            if !is_id_column && !sessions.column(column)?.dtype().is_string() {
                continue;
            }
            let values = sessions.column(column)?.cast(&DataType::String)?;
            let values = values.str()?;
            let decimals: HashSet<&str> =
                values.iter().flatten().filter_map(|value| value.strip_suffix(".0")).collect();
            for (session, value) in values.iter().enumerate().filter_map(|(session, value)| Some((session, value?))) {
                // A task, and an attribute that is named as an id, may have a prefix.
                let may_have_prefix = is_id_column && !["name", "session_id"].contains(&column);
                let slashes = value.match_indices('/').map(|(at, _)| at + 1).filter(|_| may_have_prefix);
                let listed = [0].into_iter().chain(slashes).find_map(|start| {
                    let (prefix, id) = value.split_at(start);
                    let counts = match column {
                        // Where there is a task, a row's own number is no benchmark's id.
                        "name" | "session_id" => !(is_bare(id) && has_task[session]),
                        _ => is_id_column || !is_bare(id) && !id.chars().all(char::is_alphabetic),
                    };
                    // pandas writes a column of ids that has a gap as floats.
                    let as_float = || self.ids.get(&format!("{id}.0")).filter(|_| !decimals.contains(value));
                    let row =
                        self.ids.get(id).or_else(|| self.cells.get(&identity(&[id])).filter(|_| column == "task"));
                    let row_in_file =
                        *row.or_else(|| is_bare(id).then(as_float)?).filter(|_| counts && !id.is_empty())?;
                    let (column, value, prefix) = (column.into(), value.into(), prefix.into());
                    Some(Found { column, value, prefix, is_bare: is_bare(id), row_in_file })
                });
                if listed
                    .as_ref()
                    .is_some_and(|new| found[session].as_ref().is_none_or(|old| old.is_bare && !new.is_bare))
                {
                    found[session] = listed;
                }
            }
        }
        Ok(found)
    }
}

impl Found {
    /// Such as `law/N in task`. Sessions that differ in this may be of different benchmarks.
    fn form(&self) -> String {
        format!("`{}{}` in {}", self.prefix, if self.is_bare { "N" } else { "ID" }, self.column)
    }
}

/// What else is known of the sessions that ids were found in.
pub struct Evidence<'a> {
    pub file: &'a Path,
    pub runs: Vec<Option<&'a str>>,
    /// Whether each shares a text with the file. Absent if the file has no texts.
    pub shares_text: Option<Vec<bool>>,
}

/// Decides which benchmark the bare ids are of, and forgets those found in others. Returns what the user must know.
pub fn settle(found: &mut [Option<Found>], evidence: &Evidence) -> Result<Vec<String>> {
    let (file, mut doubts) = (evidence.file.display(), Vec::new());
    let with_letters = found.iter().flatten().filter(|id| !id.is_bare && id.column == "task");
    let forms: BTreeSet<String> = with_letters.map(Found::form).collect();
    if forms.len() > 1 {
        let forms = listed(&Vec::from_iter(forms), 5);
        doubts.push(format!(
            "the ids of {file} were found as {forms}; to keep only one out, write its prefix before them"
        ));
    }

    let mut bare: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (session, id) in found.iter().enumerate().filter_map(|(session, id)| Some((session, id.as_ref()?))) {
        if id.is_bare {
            bare.entry(id.form()).or_default().push(session);
        }
    }
    let is_ambiguous = bare.len() > 1;
    if is_ambiguous && evidence.shares_text.is_none() {
        let forms = listed(&bare.keys().collect_vec(), 5);
        return Err(Error::input(format!(
            "{file} has ids that are only numbers, and they fit several benchmarks: {forms}"
        ))
        .with_hint("write each id with its prefix, add the tasks' texts to the file, or read only one benchmark"));
    }
    for (form, sessions) in bare {
        let shares_text = evidence.shares_text.as_ref().is_some_and(|shares| sessions.iter().any(|at| shares[*at]));
        let runs = sessions.iter().filter_map(|session| evidence.runs[*session]).unique().collect_vec();
        let is_whole_task = found[sessions[0]].as_ref().is_some_and(|id| id.column == "task" && id.prefix.is_empty());
        let place = format!("{form}, in {} of {}", counted(sessions.len(), "session"), listed(&runs, 5));
        if is_ambiguous && !shares_text {
            sessions.iter().for_each(|session| found[*session] = None);
            doubts.push(format!("the numbers in {file} also fit {place}; those share no text with it, so they stay"));
        } else if !shares_text && (!is_whole_task || runs.len() > 1) {
            doubts.push(format!("the numbers in {file} name no benchmark, and were taken to mean {place}"));
        }
    }
    Ok(doubts)
}
