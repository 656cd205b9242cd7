//! Where a format writes: the folder, the masker, and the account of what went in.

pub mod about;
pub mod checks;
pub mod command;
pub mod folder;
pub mod ledger;
mod replace;
pub mod stream;

use serde_json::Value;

use crate::error::Result;
use crate::masking::Masker;
use folder::Folder;
use ledger::{Label, Ledger};

pub struct Output {
    pub folder: Folder,
    /// For what is said of the whole dataset. Each case has a masker of its own.
    pub masker: Masker,
    pub ledger: Ledger,
    /// For a format that Hugging Face `datasets` loads: the card's YAML that says how.
    pub front_matter: String,
    /// It loads them from JSON lines.
    pub is_loaded_as_json: bool,
}

impl Output {
    /// Adds a row to the JSONL file of its split, or to `unsplit` if there are none.
    pub fn row(&mut self, label: &Label, unsplit: &str, row: Value) -> Result<()> {
        self.ledger.wrote(&[label]);
        self.folder.append_line(&label.file(unsplit, "jsonl"), row)
    }

    /// Declares the files that [`Self::row`] wrote.
    pub fn declare_rows(&mut self, unsplit: &str, features: &str) {
        self.is_loaded_as_json = true;
        self.declare_splits(|split| format!("{}.jsonl", split.unwrap_or(unsplit)), features);
    }

    /// Names each split's file in the card. `features` is YAML, and may be empty.
    pub fn declare_splits(&mut self, file_of: impl Fn(Option<&str>) -> String, features: &str) {
        self.front_matter = "configs:\n- config_name: default\n  data_files:\n".into();
        for split in self.ledger.rows_by_split.keys().map(Option::as_deref) {
            self.front_matter +=
                &format!("  - split: \"{}\"\n    path: {}\n", split.unwrap_or("train"), file_of(split));
        }
        if !features.is_empty() {
            self.front_matter += &format!("dataset_info:\n  features:\n{features}");
        }
    }
}
