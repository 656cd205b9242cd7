//! Looks into another file, whether its records are JSON or the rows of a table.

use std::path::Path;

use super::Input;
use super::lines::Lines;
use super::table::{EVERY_COLUMN, Table};
use super::text::text_of;
use crate::json::{Json, Opening};
use crate::source::Limits;

/// Goes through a file's records until `visit` returns false. What cannot be read is passed over.
pub fn for_each_record(input: &Input, limits: Limits, mut visit: impl FnMut(Json) -> bool) {
    let mut buffer = Vec::new();
    let Ok(mut lines) = Lines::open(input, &mut buffer, limits, false) else { return };
    match Table::open(input, lines.head(), limits) {
        Ok(Some(table)) => _ = table.visit(EVERY_COLUMN, 1, |row| visit(row.json())),
        Ok(None) => _ = lines.find(|text| (!Json::parse(text, limits.nesting).map_or(true, &mut visit)).then_some(())),
        Err(_) => {}
    }
}

/// True if the keys of a file's first record, or its columns, pass `test`.
pub fn opens_with(path: &Path, test: impl Fn(&Opening) -> bool) -> bool {
    let (input, limits, mut buffer) = (Input { path: path.into(), ..Input::default() }, Limits::default(), Vec::new());
    let Some(mut lines) = path.is_file().then(|| Lines::open(&input, &mut buffer, limits, false).ok()).flatten() else {
        return false;
    };
    if let Ok(Some(table)) = Table::open(&input, lines.head(), limits) {
        return test(&Opening::of(&table.outline()));
    }
    let head = text_of(lines.head()).into_owned();
    let opening = Opening::of(&head);
    let is_cut = !opening.is_whole && head.trim_start().starts_with(['{', '[']);
    test(&opening) || is_cut && lines.find(|first| Some(test(&Opening::of(first)))) == Some(true)
}
