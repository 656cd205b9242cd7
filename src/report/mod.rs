//! Renders results. Most become a [`Document`], which a terminal, Markdown or HTML can show.

mod destination;
mod document;
pub mod documents;
pub mod escape;
mod frames;
pub mod html;
mod incomplete;
mod rows;
mod text;
mod wording;
mod write;

use crate::model::places;
pub use crate::model::short_path;
pub use document::Document;
use document::Table;
pub use escape::{masked, printable};
pub use write::{Format, Report, dataset_card};
