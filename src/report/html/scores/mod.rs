//! The pages of `stats` and `contrast`.

mod charts;
pub mod grid;

use std::io::Write;

use minijinja::context;

use super::page;
use crate::analysis::stats::scoring::{Contrast, Stats};
use crate::error::Result;
use crate::model::Reading;
use crate::report::Document;
use crate::report::destination::Destination;
use crate::report::document::Block;
use crate::report::documents::scores::{self, Named};
use charts::Charts;
use grid::Grid;

pub fn write_stats(out: &mut Destination, stats: &Stats) -> Result<()> {
    let (document, groups) = (scores::stats(stats, out), scores::groups_of(stats, out));
    // The charts and the grid are of scores, and would be taken for those of the rate.
    write(out, document, if stats.rate_of.is_some() { &[] } else { &groups }, None, &stats.reading)
}

pub fn write_contrast(out: &mut dyn Write, contrast: &Contrast) -> Result<()> {
    write(out, scores::contrast(contrast), &scores::sides_of(contrast), Some(contrast), &contrast.reading)
}

/// The charts come after the document's lead and its conclusion, and before the rest of it.
fn write(
    out: &mut dyn Write,
    mut document: Document,
    groups: &[Named],
    contrast: Option<&Contrast>,
    reading: &Reading,
) -> Result<()> {
    let mut templates = page::templates()?;
    templates.add_template("scores.html", include_str!("page.html"))?;
    document.blocks.retain(|block| !matches!(block, Block::Conclusion(_)));
    let content = context! {
        title => if contrast.is_some() { "Contrast" } else { "Statistics" },
        own_style => page::own_code(include_str!("page.css")),
        lead => Document { blocks: document.blocks.extract_if(.., |block| matches!(block, Block::Lead(_))).collect() },
        conclusion => contrast.map(|contrast| &contrast.conclusion),
        charts => Charts::new(groups, contrast),
        grid => Grid::new(groups),
        document,
    };
    page::write(out, &templates, "scores.html", content, Some(reading))
}
