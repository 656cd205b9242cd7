//! Says where records are, in few words.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;

use crate::model::Locator;

/// A path as short as it can be while it still leads to the file from here.
pub fn short_path(path: &str) -> &str {
    static HERE: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_dir().ok());
    let here = HERE.as_ref().filter(|here| here.parent().is_some());
    let relative = here.and_then(|here| Path::new(path).strip_prefix(here).ok()?.to_str());
    relative.filter(|relative| !relative.is_empty()).unwrap_or(path)
}

/// Locators such as `a.jsonl:1-3,7`, with at most `most` ranges or keys for each file.
pub fn places<'a>(locators: impl IntoIterator<Item = &'a Locator>, most: usize) -> Vec<String> {
    let mut locators = locators.into_iter().collect_vec();
    locators.sort_by_key(|locator| (&locator.file, &locator.table_name, locator.line));
    locators.dedup();
    let by_file = locators.chunk_by(|a, b| a.file == b.file && a.table_name == b.table_name);
    by_file.map(|locators| within_file(locators, most)).collect()
}

fn within_file(locators: &[&Locator], most: usize) -> String {
    let Locator { file, table_name, record_key, .. } = locators[0];
    let key = |locator: &&Locator| {
        let line = locator.line.map(|line| line.to_string()).unwrap_or_default();
        Some(line + locator.record_key.as_ref()?)
    };
    let parts = if record_key.is_some() { locators.iter().filter_map(key).collect() } else { line_ranges(locators) };
    let lead = match table_name {
        Some(table) => format!(" {table} "),
        None if parts.is_empty() => String::new(),
        None => ":".into(),
    };
    let rest = if parts.len() > most { ",…" } else { "" };
    format!("{}{lead}{}{rest}", short_path(file), parts.iter().take(most).join(","))
}

fn line_ranges(locators: &[&Locator]) -> Vec<String> {
    let lines = locators.iter().filter_map(|locator| locator.line).collect_vec();
    let range = |run: &[i64]| [run[0], run[run.len() - 1]].iter().dedup().join("-");
    lines.chunk_by(|line, next| line + 1 == *next).map(range).collect()
}
