//! The attachments that show the model a file, without which its next reply cannot be understood.

use crate::json::Json;

/// A file that a prompt names with `@`, the lines that are selected in the editor, and a change from outside.
pub const OF_FILES: [&str; 3] = ["file", "selected_lines_in_ide", "edited_text_file"];

/// What the model was shown of a file.
pub struct ShownFile {
    /// Its path and its text. The sentences that the harness puts around those are not recorded.
    pub text: String,
    /// It is a picture, a PDF or a notebook, and `text` has only its path.
    pub is_media: bool,
}

impl ShownFile {
    pub fn of(attachment: Json) -> Self {
        let [path, content, snippet] = attachment.pick(["filename", "content", "snippet"]);
        let shown = content.get("file").get("content").or(snippet).or(content).text();
        let parts = path.filled().into_iter().chain(shown.clone().filter(|text| !text.is_empty()));
        Self {
            text: format!("<system-reminder>\n{}\n</system-reminder>", itertools::join(parts, "\n\n")),
            is_media: shown.is_none() && matches!(content.get("type").tag(), "image" | "pdf" | "notebook"),
        }
    }
}
