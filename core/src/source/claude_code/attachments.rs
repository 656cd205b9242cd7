//! The attachments that show the model a file, without which its next reply cannot be understood.

use itertools::Itertools;

use crate::json::Json;

/// A file that a prompt names with `@`, the lines that are selected in the editor, and a change from outside.
pub const OF_FILES: [&str; 3] = ["file", "selected_lines_in_ide", "edited_text_file"];

/// What the model was shown of a file.
pub struct ShownFile {
    /// A heading with its path, and then its text. The harness's own sentences around that are not recorded.
    pub text: String,
    /// It is a picture or a PDF, or a notebook with a picture.
    pub has_media: bool,
}

impl ShownFile {
    pub fn of(attachment: Json) -> Self {
        let [kind, path, content, snippet, first, last] =
            attachment.pick(["type", "filename", "content", "snippet", "lineStart", "lineEnd"]);
        let path = path.text().unwrap_or_default();
        let heading = match (kind.tag(), first.integer().zip(last.integer())) {
            ("selected_lines_in_ide", Some((first, last))) => format!("Selected in {path}, lines {first} to {last}:"),
            ("selected_lines_in_ide", None) => format!("Selected in {path}:"),
            ("edited_text_file", _) => format!("Changed in {path}:"),
            _ => format!("{path}:"),
        };
        let [whole, cells] = content.get("file").pick(["content", "cells"]);
        let mut texts = vec![whole.or(snippet).or(content)];
        let mut has_media = matches!(content.get("type").tag(), "image" | "pdf");
        for cell in cells.items() {
            texts.push(cell.get("source"));
            for output in cell.get("outputs").items() {
                texts.push(output.get("text"));
                has_media |= output.get("image").is_set();
            }
        }
        let shown = texts.into_iter().filter_map(Json::filled).join("\n\n");
        Self { text: format!("<system-reminder>\n{heading}\n{shown}\n</system-reminder>"), has_media }
    }
}
