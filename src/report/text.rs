//! A document for a terminal, or as Markdown.

use std::io::Write;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle};
use itertools::Itertools;

use super::document::{Block, Column, Document, Table};
use crate::error::Result;
use crate::escape::{markdown, printable, printable_lines};

pub const WIDTH: usize = 100;
/// A longer id has a line of its own, above the rest of its row.
pub const LONGEST_ID: usize = 50;
const NARROWEST_COLUMN: usize = 7;
/// Holds the place of such an id. No cell has it otherwise, since it is not printable.
const BELOW_ITS_ID: &str = "\u{1}";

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
    for block in document.blocks.iter().filter(|block| !matches!(block, Block::Chart(_))) {
        let follows_closely = match previous {
            None => true,
            Some(Block::Heading(_)) => block.is_bullet() || matches!(block, Block::Text(_) | Block::Table(_)),
            Some(Block::Passage(..)) => matches!(block, Block::Passage(..)),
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
            Block::Passage(depth, caption, text) => {
                let (margin, indent) = ("· ".repeat(*depth), " ".repeat(2 * depth + 4));
                writeln!(out, "{}", bold(wrapped(caption, &margin, &indent[2..])))?;
                printable_lines(text).try_for_each(|line| writeln!(out, "{}", wrapped(&line, &indent, &indent)))?;
            }
            Block::Chart(_) => {}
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
    if !is_too_wide_to_fold(table) {
        drawn.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH as u16);
    }
    drawn.set_header(table.columns.iter().map(|column| printable(&column.title)));
    let has_long_id = |row: &&Vec<String>| table.columns[0].is_id && row[0].chars().count() > LONGEST_ID;
    for row in &table.rows {
        let mut cells = row.iter().map(|cell| printable(cell)).collect_vec();
        if has_long_id(&row) {
            cells[0] = BELOW_ITS_ID.into();
        }
        drawn.add_row(cells);
    }
    for (index, (drawn, column)) in drawn.column_iter_mut().zip(&table.columns).enumerate() {
        drawn.set_padding((u16::from(index > 0), 0));
        drawn.set_cell_alignment(if column.is_numeric { CellAlignment::Right } else { CellAlignment::Left });
        if column.is_id {
            drawn.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    let long_ids = table.rows.iter().filter(has_long_id).map(|row| format!("{}\n↳", printable(&row[0])));
    drawn.trim_fmt().split(BELOW_ITS_ID).map(String::from).interleave(long_ids).collect()
}

/// True if the ids, which are never folded, leave the other columns too little room for a word each.
fn is_too_wide_to_fold(table: &Table) -> bool {
    let room = |(index, column): (usize, &Column)| match column.is_id {
        true => table.rows.iter().map(|row| row[index].chars().count()).filter(|it| *it <= LONGEST_ID).max(),
        false => Some(NARROWEST_COLUMN),
    };
    table.columns.iter().enumerate().filter_map(room).sum::<usize>() > WIDTH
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
            Block::Code(text) => writeln!(out, "{}", fenced(text))?,
            Block::Passage(_, caption, text) if text.is_empty() => writeln!(out, "**{}**", markdown(caption))?,
            Block::Passage(_, caption, text) => writeln!(out, "**{}**\n\n{}", markdown(caption), fenced(text))?,
            Block::Chart(_) => {}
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

fn fenced(text: &str) -> String {
    // No run of backticks in the text can close a longer one.
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", printable_lines(text).join("\n"))
}
