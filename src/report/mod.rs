//! Renders results. Most become a [`Document`], which a terminal, Markdown or HTML can show.

mod destination;
mod document;
pub mod documents;
mod frames;
pub mod html;
mod incomplete;
mod rows;
mod text;
mod wording;
mod write;

pub use crate::escape::{masked, printable};
use crate::model::places;
pub use crate::model::short_path;
pub use document::Document;
use document::Table;
pub use write::{Format, Report, dataset_card};
