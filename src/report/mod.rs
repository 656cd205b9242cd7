//! Renders results. Most become a [`Document`], which a terminal, Markdown or HTML can show.

mod destination;
mod document;
mod documents;
mod escape;
mod frames;
mod html;
mod incomplete;
mod places;
mod rows;
mod text;
mod write;

use document::{Document, Table};
pub use escape::{masked, printable};
use places::places;
pub use places::short_path;
pub use write::{Format, Report, dataset_card};
