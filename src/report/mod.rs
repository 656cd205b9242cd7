//! Renders results. Each command's result becomes a [`Document`], which any of three formats can show.

pub mod audit;
mod document;
mod escape;
pub mod explain;
pub mod html;
pub mod inspect;
mod plots;
pub mod rows;
mod text;
pub mod timeline;
pub mod what_if;

use std::io::Write;

pub use document::{Document, Table};
pub use escape::printable;
pub use text::{write_markdown, write_terminal};

use crate::error::Result;
use crate::model::Locator;

pub fn write_json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", escape::json(&serde_json::to_string_pretty(value)?))?)
}

/// A path as short as it can be while it still leads to the file from here.
pub fn short_path(path: &str) -> &str {
    static HERE: std::sync::LazyLock<Option<std::path::PathBuf>> =
        std::sync::LazyLock::new(|| std::env::current_dir().ok());
    let relative = HERE
        .as_ref()
        .filter(|here| here.parent().is_some())
        .and_then(|here| std::path::Path::new(path).strip_prefix(here).ok());
    relative.and_then(|relative| relative.to_str()).filter(|relative| !relative.is_empty()).unwrap_or(path)
}

/// Locators in few words, such as `a.jsonl:1-3,7`, with at most `most` ranges or keys for each file.
pub fn places<'a>(locators: impl IntoIterator<Item = &'a Locator>, most: usize) -> Vec<String> {
    use itertools::Itertools;
    let by_file =
        locators.into_iter().sorted_by_key(|locator| (&locator.file, &locator.table_name, locator.line)).dedup();
    let by_file = by_file.chunk_by(|locator| (&locator.file, &locator.table_name));
    let described = by_file.into_iter().map(|((file, table), locators)| {
        let parts = match table {
            Some(_) => locators.filter_map(|locator| locator.record_key.clone()).collect_vec(),
            None => locators
                .filter_map(|locator| Some((locator.line?, locator.line?)))
                .coalesce(|run, next| if next.0 == run.1 + 1 { Ok((run.0, next.1)) } else { Err((run, next)) })
                .map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") })
                .collect_vec(),
        };
        let lead =
            table.as_ref().map_or(if parts.is_empty() { "" } else { ":" }.to_owned(), |table| format!(" {table} "));
        format!(
            "{}{lead}{}{}",
            short_path(file),
            parts.iter().take(most).join(","),
            if parts.len() > most { ",…" } else { "" }
        )
    });
    described.collect()
}
