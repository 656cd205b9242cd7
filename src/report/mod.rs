//! Renders results. Most become a [`Document`], which a terminal, Markdown or HTML can show.

mod destination;
mod document;
mod documents;
mod escape;
mod frames;
mod html;
mod incomplete;
mod rows;
mod text;
mod wording;
mod write;

use crate::model::places;
pub use crate::model::short_path;
use document::{Document, Table};
pub use escape::{masked, printable};
pub use write::{Format, Report, dataset_card};
