//! A document for a terminal, or as Markdown.

use std::io::Write;

use comfy_table::{CellAlignment, ContentArrangement, LineStyle, TableStyle};
use itertools::Itertools;

use super::document::{Block, Document, Table};
use super::escape::{markdown, printable};
use crate::error::Result;

pub const WIDTH: usize = 100;

pub fn write_terminal(out: &mut dyn Write, document: &Document, is_styled: bool) -> Result<()> {
    let wrapped = |text: &str, first: &str, rest: &str| {
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(first)
            .subsequent_indent(rest)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&printable(text), options)
    };
    let bold = |text: String| if is_styled { format!("\u{1b}[1m{text}\u{1b}[0m") } else { text };
    let mut previous: Option<&Block> = None;
    for block in &document.blocks {
        let follows_closely = match previous {
            None => true,
            Some(Block::Heading(_)) => block.is_bullet() || matches!(block, Block::Text(_) | Block::Table(_)),
            Some(previous) => block.is_bullet() && (previous.is_bullet() || matches!(previous, Block::Text(_))),
        };
        if !follows_closely {
            writeln!(out)?;
        }
        match block {
            Block::Lead(text) | Block::Conclusion(text) | Block::Heading(text) => {
                writeln!(out, "{}", bold(wrapped(text, "", "")))?
            }
            Block::Text(text) => writeln!(out, "{}", wrapped(text, "", ""))?,
            Block::Item(text, details) => {
                writeln!(out, "{}", wrapped(text, "- ", "  "))?;
                details.iter().try_for_each(|detail| writeln!(out, "    {}", printable(detail)))?;
            }
            Block::Commands(text, lines) => {
                writeln!(out, "{}", wrapped(text, "- ", "  "))?;
                lines.iter().try_for_each(|line| writeln!(out, "    {}", folded(&printable(line))))?;
            }
            Block::Code(text) => text.lines().try_for_each(|line| writeln!(out, "    {}", printable(line)))?,
            Block::Table(table) => writeln!(out, "{}", terminal_table(table))?,
        }
        previous = Some(block);
    }
    Ok(())
}

/// A long command is continued the shell's way.
fn folded(command: &str) -> String {
    if command.chars().count() + 4 <= WIDTH {
        return command.into();
    }
    let is_outside_quotes = |at: usize| ['\'', '"'].iter().all(|quote| command[..at].matches(*quote).count() % 2 == 0);
    let flags = command.match_indices(" --").map(|(at, _)| at).filter(|at| is_outside_quotes(*at));
    let pieces = std::iter::once(0)
        .chain(flags)
        .chain([command.len()])
        .tuple_windows()
        .map(|(start, end)| command[start..end].to_owned());
    pieces
        .coalesce(|line, next| if line.len() + next.len() + 8 <= WIDTH { Ok(line + &next) } else { Err((line, next)) })
        .join(" \\\n     ")
}

fn terminal_table(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─').junction('─')));
    drawn.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH as u16);
    drawn.set_header(table.columns.iter().map(|column| printable(&column.title)));
    drawn.add_rows(table.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    for (index, (drawn, column)) in drawn.column_iter_mut().zip(&table.columns).enumerate() {
        drawn.set_padding((u16::from(index > 0), 0));
        drawn.set_cell_alignment(if column.is_numeric { CellAlignment::Right } else { CellAlignment::Left });
    }
    drawn.trim_fmt()
}

pub fn write_markdown(out: &mut dyn Write, document: &Document) -> Result<()> {
    for (index, block) in document.blocks.iter().enumerate() {
        if index > 0 && !(document.blocks[index - 1].is_bullet() && block.is_bullet()) {
            writeln!(out)?;
        }
        match block {
            Block::Lead(text) | Block::Conclusion(text) => writeln!(out, "**{}**", markdown(text))?,
            Block::Heading(text) => writeln!(out, "## {}", markdown(text))?,
            Block::Text(text) => writeln!(out, "{}", markdown(text))?,
            Block::Item(text, details) | Block::Commands(text, details) => {
                writeln!(out, "- {}", markdown(text))?;
                details.iter().try_for_each(|detail| writeln!(out, "  - {}", markdown(&format!("`{detail}`"))))?;
            }
            Block::Code(text) => {
                // No run of backticks in the text can close a longer one.
                let fence = "`".repeat(text.matches('`').count() + 3);
                writeln!(out, "{fence}\n{}\n{fence}", text.lines().map(printable).join("\n"))?;
            }
            Block::Table(table) => {
                writeln!(out, "| {} |", table.columns.iter().map(|column| markdown(&column.title)).join(" | "))?;
                writeln!(
                    out,
                    "|{}|",
                    table.columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }).join("|")
                )?;
                table
                    .rows
                    .iter()
                    .try_for_each(|row| writeln!(out, "| {} |", row.iter().map(|cell| markdown(cell)).join(" | ")))?;
            }
        }
    }
    Ok(())
}
