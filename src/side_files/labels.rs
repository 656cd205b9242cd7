//! Ratings of people or of a judge, which become the `label_*` columns.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashSet;
use itertools::Itertools;
use polars::prelude::DataFrame;
use serde_json::Value;

use super::cells::{self, Numbers};
use super::index::Index;
use super::shapes::KEY;
use super::table::{self, Row};
use crate::analysis::columns::added::LABEL;
use crate::analysis::columns::attributes;
use crate::analysis::filter::judgements::{MODEL, RUBRIC, judged_columns};
use crate::error::{Error, Result};
use crate::model::{Scalar, Warning, WarningKind};
use crate::source::source_names;
use crate::wording::{counted, grouped, listed};

const SESSION: [&str; 4] = ["session_id", "session", "sessionid", KEY];
const TASK: [&str; 3] = ["task", "task_id", "instance_id"];
const SCOPES: [&str; 2] = ["source", "run"];

pub struct Labels {
    rows: Vec<Row>,
    /// By column, each row's number and its value there.
    columns: BTreeMap<String, Vec<(usize, Value)>>,
    doubts: Vec<String>,
}

impl Labels {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut rows, mut file_of_row) = (Vec::new(), Vec::new());
        for (file, path) in paths.iter().enumerate() {
            let mut own = table::read_rows(path, &[&SESSION[..], &TASK].concat())?;
            // A `source` that is none of sessift's says where the rating came from.
            let is_ours = |row: &Row| {
                row.get(&["source"]).and_then(Value::as_str).is_some_and(|name| source_names().contains(&name))
            };
            if own.iter().any(|row| row.get(&["source"]).is_some()) && !own.iter().any(is_ours) {
                let names = own.iter_mut().flat_map(|row| &mut row.cells).map(|(name, _)| name);
                names.filter(|name| *name == "source").for_each(|name| name.insert_str(0, LABEL));
            }
            let names = own.iter().flat_map(|row| &row.cells).map(|(name, _)| name.as_str()).unique().collect_vec();
            let repeated = own.first().and_then(|row| label_cells(row).map(|(name, _)| name).duplicates().next());
            if let Some(name) = repeated {
                return Err(Error::input(format!("{} has two columns that would both be `{name}`", path.display()))
                    .with_hint("rename one; only the letters and digits of a name count, and not their case"));
            }
            let lack = match (
                names.iter().any(|name| SESSION.contains(name) || TASK.contains(name)),
                names.iter().all(|name| is_key(name)),
            ) {
                _ if own.is_empty() => "has no rows below its header".to_owned(),
                (false, _) => format!("has no column `session_id` or `task`; it has {}", listed(&names, 8)),
                (_, true) => "has no column of labels".to_owned(),
                _ => {
                    rows.extend(own);
                    file_of_row.resize(rows.len(), file);
                    continue;
                }
            };
            return Err(Error::input(format!("{} {lack}", path.display()))
                .with_hint("labels start with a header such as session_id,rating and have a row for each session"));
        }
        let mut columns: BTreeMap<String, Vec<(usize, Value)>> = BTreeMap::new();
        for (number, row) in rows.iter().enumerate() {
            for (name, value) in label_cells(row) {
                let column = columns.entry(name).or_default();
                column.extend((!value.is_null()).then(|| (number, value.clone())));
            }
        }
        let mut doubts = Vec::new();
        let judged = judged_columns(columns.keys().map(String::as_str)).map(String::from).collect_vec();
        for name in &judged {
            let cells = |suffix: &str| columns.get(&format!("{name}{suffix}")).into_iter().flatten();
            let answered: HashSet<_> = cells("").map(|(row, _)| row).collect();
            for (suffix, what) in [(RUBRIC, "versions of its question"), (MODEL, "models")] {
                let kinds = cells(suffix).filter(|(row, _)| answered.contains(row)).map(|(_, it)| it).unique().count();
                doubts.extend((kinds > 1).then(|| format!("`{name}` mixes the answers of {kinds} {what}")));
            }
        }
        // A judge's JSON has its types already, so its label `none` or `yes` is a text.
        let is_judged = |name: &String, values: &[(usize, Value)]| {
            judged.contains(name)
                && values
                    .iter()
                    .all(|(row, _)| !table::has_extension(&paths[file_of_row[*row]], &["csv", "tsv", "xlsx"]))
        };
        for (name, values) in columns.iter_mut().filter(|(name, values)| !is_judged(name, values)) {
            *values = typed(std::mem::take(values), &rows, &file_of_row)?;
            doubts.extend(first_stray_text(values, &rows).map(|cell| format!("`{name}` is text, because {cell}")));
        }
        Ok(Self { rows, columns, doubts })
    }

    /// Adds the columns. Returns warnings of rows that match no session, and of doubtful cells.
    pub fn add_to(&self, sessions: &mut DataFrame) -> Result<Vec<Warning>> {
        if self.rows.is_empty() {
            return Ok(Vec::new());
        }
        let matches = self.matches(sessions)?;
        for (name, values) in &self.columns {
            let mut given: BTreeMap<usize, (usize, &Value)> = BTreeMap::new();
            let mut conflicts = Vec::new();
            for (number, value) in values {
                for session in &matches[*number] {
                    let (first, earlier) = *given.entry(*session).or_insert((*number, value));
                    if earlier != value && earlier.as_f64().is_none_or(|earlier| Some(earlier) != value.as_f64()) {
                        conflicts.push(format!(
                            "{} has {earlier} and {} has {value}",
                            self.rows[first].place, self.rows[*number].place
                        ));
                    }
                }
            }
            if !conflicts.is_empty() {
                let conflicts = conflicts.into_iter().unique().collect_vec();
                return Err(Error::input(format!(
                    "rows give one session different values of `{name}`: {}",
                    listed(&conflicts, 5)
                ))
                .with_hint("remove one of each pair, or give each rater a column"));
            }
            let scalar = |value: &Value| Scalar::of(value).unwrap_or_else(|| Scalar::Text(value.to_string().into()));
            let scalars: BTreeMap<usize, Scalar> = values.iter().map(|(row, value)| (*row, scalar(value))).collect();
            let cells = given.into_iter().map(|(session, (row, _))| (session, &scalars[&row])).collect_vec();
            sessions.with_column(attributes::column(name, scalars.values(), &cells, sessions.height()))?;
        }
        let unmatched = self
            .rows
            .iter()
            .zip(&matches)
            .filter(|(_, sessions)| sessions.is_empty())
            .map(|(row, _)| &row.place)
            .collect_vec();
        let mut doubts = self.doubts.clone();
        if !unmatched.is_empty() {
            let (some, all) = (grouped(unmatched.len()), counted(self.rows.len(), "row"));
            doubts.push(format!("{some} of {all} of labels matched no session: {}", listed(&unmatched, 5)));
        }
        Ok(doubts.iter().map(|doubt| Warning::general(WarningKind::Doubt, doubt)).collect())
    }

    /// For each row, the sessions that it is about.
    fn matches(&self, sessions: &DataFrame) -> Result<Vec<Vec<usize>>> {
        let index = |name| Ok::<_, Error>(Index::new(sessions.column(name)?.str()?.iter()));
        let (by_id, by_family, by_task) = (index("session_id")?, index("family_id")?, index("task")?);
        let scopes: Vec<Index> = SCOPES.into_iter().map(index).try_collect()?;
        let sessions_of = |row: &Row| {
            let in_scope = |named: &[usize]| {
                let mut sessions = named.to_vec();
                for (wanted, index) in SCOPES.iter().zip(&scopes).filter_map(|(name, it)| Some((row.get(&[name])?, it)))
                {
                    let within = index.get(&cells::key(wanted)).unwrap_or_default();
                    sessions.retain(|session| within.binary_search(session).is_ok());
                }
                sessions
            };
            if let Some(id) = row.get(&SESSION).map(cells::key) {
                // A family is named after its root even if that was not read.
                return Ok(in_scope(by_id.get(&id).or_else(|| by_family.get(&id)).unwrap_or_default()));
            }
            let Some(task) = row.get(&TASK).map(cells::key) else { return Ok(Vec::new()) };
            if let Some(named) = by_task.get(&task) {
                return Ok(in_scope(named));
            }
            let prefixed = by_task.behind_prefixes(&task).map(|(task, named)| (task, in_scope(named)));
            let (tasks, named): (Vec<_>, Vec<_>) = prefixed.filter(|(_, named)| !named.is_empty()).unzip();
            if tasks.len() > 1 {
                return Err(Error::input(format!(
                    "{}: the task {task} could be any of {}",
                    row.place,
                    listed(&tasks, 5)
                ))
                .with_hint("write the task with its prefix, or add a column `run`"));
            }
            Ok(named.concat())
        };
        self.rows.iter().map(sessions_of).collect()
    }
}

/// True for a column that says which sessions a row is about.
pub fn is_key(name: &str) -> bool {
    SESSION.contains(&name) || TASK.contains(&name) || SCOPES.contains(&name)
}

/// A row's labels, each with the name of the column that it becomes.
fn label_cells(row: &Row) -> impl Iterator<Item = (String, &Value)> {
    let labels = row.cells.iter().filter(|(name, _)| !is_key(name));
    labels.map(|(name, value)| (format!("{LABEL}{}", name.strip_prefix(LABEL).unwrap_or(name)), value))
}

/// A column's values as booleans if all are, else as numbers if all are, else as they were written.
fn typed(written: Vec<(usize, Value)>, rows: &[Row], file_of_row: &[usize]) -> Result<Vec<(usize, Value)>> {
    let filled = || written.iter().filter(|(_, value)| !value.as_str().is_some_and(cells::is_missing));
    let as_word = |value: &Value| value.as_bool().or_else(|| cells::boolean(value.as_str()?));
    let as_digit = |value: &Value| match cells::key(value).as_str() {
        "0" | "0.0" => Some(false),
        "1" | "1.0" => Some(true),
        _ => None,
    };
    let booleans: Option<Vec<_>> =
        filled().map(|(row, value)| Some((*row, as_word(value).or(as_digit(value))?.into()))).collect();
    if let Some(booleans) = booleans.filter(|_| filled().any(|(_, value)| as_word(value).is_some())) {
        return Ok(booleans);
    }
    let is_number = |value: &Value| {
        value.as_str().map_or(value.is_number(), |text| cells::is_number(text) && !cells::is_code(text))
    };
    if !filled().all(|(_, value)| is_number(value)) {
        return Ok(written);
    }
    let mut numbers = Vec::new();
    // Each file has its own way to write a number.
    for of_file in filled().collect_vec().chunk_by(|(a, _), (b, _)| file_of_row[*a] == file_of_row[*b]) {
        let style = Numbers::of_column(of_file.iter().map(|(_, value)| value));
        for (row, value) in of_file {
            let number = value.as_str().map(|text| style.read(text, &rows[*row])).transpose()?.flatten();
            numbers.push((*row, number.unwrap_or_else(|| value.clone())));
        }
    }
    Ok(numbers)
}

/// In a column of text that is mostly numbers or booleans, the first cell that is neither.
fn first_stray_text(values: &[(usize, Value)], rows: &[Row]) -> Option<String> {
    let is_word = |(_, value): &&(usize, Value)| {
        let text = value.as_str();
        text.is_some_and(|text| !cells::is_missing(text) && cells::boolean(text).is_none() && !cells::is_number(text))
    };
    let words = values.iter().filter(is_word).collect_vec();
    let (row, value) = words.first().filter(|_| 2 * words.len() < values.len())?;
    Some(format!("{} has {value}", rows[*row].place))
}
