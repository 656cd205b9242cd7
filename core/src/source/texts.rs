//! Makes the texts of events from the parts that producers write.

use std::borrow::Cow;

use crate::json::Json;
use crate::wording::preview;

/// The length of the `detail` column.
const DETAIL_LENGTH: usize = 200;

pub fn detail(text: &str) -> String {
    preview(text, DETAIL_LENGTH)
}

/// The files named by a patch in the `*** Update File:` format, one a line.
pub fn patched_paths(patch: &str) -> Option<String> {
    one_a_line(crate::shell::in_patch_envelope(patch))
}

pub fn one_a_line(parts: impl IntoIterator<Item = impl std::fmt::Display>) -> Option<String> {
    Some(itertools::join(parts, "\n")).filter(|joined| !joined.is_empty())
}

/// The `text` of each part in a list, with a blank line between them.
pub fn joined_text(parts: Json<'_>) -> Cow<'_, str> {
    paragraphs(parts.items().into_iter().map(|part| part.pick(["text", "tool_name"])))
}

/// Each part's `text`, with a blank line between them. A reference to a tool has only its `tool_name`.
pub fn paragraphs<'a>(parts: impl Iterator<Item = [Json<'a>; 2]>) -> Cow<'a, str> {
    let texts = parts.filter_map(|[text, tool_name]| text.text().or_else(|| tool_name.text()));
    texts.reduce(|joined, next| (joined.into_owned() + "\n\n" + &next).into()).unwrap_or_default()
}

/// The text between `<tag>` and `</tag>`.
pub fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>")).map_or(rest, |(inside, _)| inside).trim())
}

/// The command in `bash -lc COMMAND`, or else the words as one line.
pub fn command_of(words: &[impl AsRef<str>]) -> String {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    match words[..] {
        [_, "-lc" | "-c" | "-Command", script] | [_, "-NoProfile", "-Command", script] => script.to_owned(),
        _ => words.join(" "),
    }
}
