//! A report as a list of blocks, before any format is chosen. Its text is raw: each format escapes it.

use serde::Serialize;

use crate::analysis::Command;

#[derive(Default, Serialize)]
pub struct Document {
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
pub enum Block {
    /// The outcome, in one sentence.
    Lead(String),
    /// The outcome in one sentence, where it ends the report.
    Conclusion(String),
    Heading(String),
    Text(String),
    /// A bullet, with lines of detail that are never wrapped, so that they can be copied.
    Item(String, Vec<String>),
    /// A bullet with shell lines, which a terminal continues the shell's way if they are long.
    #[serde(rename = "item")]
    Commands(String, Vec<String>),
    Table(Table),
    /// Lines that are shown as they are, to be copied.
    Code(String),
    /// A caption over captured text, which keeps its line breaks. The number is how far it is indented.
    Passage(usize, String, String),
    /// Only a page draws it, so a table must have the same figures.
    Chart(LineChart),
}

/// Shares from 0 to 1, over an axis on which every place is from 0 to 1 too.
#[derive(Clone, Serialize)]
pub struct LineChart {
    pub title: String,
    pub ticks: Vec<Tick>,
    /// Each line's label and its points.
    pub lines: Vec<(String, Vec<[f64; 2]>)>,
    /// Where an upright line stands.
    pub mark: Option<f64>,
}

#[derive(Clone, Serialize)]
pub struct Tick {
    pub at: f64,
    pub label: String,
}

#[derive(Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Serialize)]
pub struct Column {
    pub title: String,
    pub is_numeric: bool,
    /// Its cells are to be copied, so they are never wrapped.
    pub is_id: bool,
}

impl Block {
    pub fn is_bullet(&self) -> bool {
        matches!(self, Self::Item(..) | Self::Commands(..))
    }
}

impl Table {
    /// A title that starts with `>` marks a column of numbers, and one that starts with `#` a column of ids.
    pub fn new<T: AsRef<str>>(
        titles: impl IntoIterator<Item = T>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> Self {
        let column = |title: T| {
            let title = title.as_ref();
            let [is_numeric, is_id] = ['>', '#'].map(|mark| title.starts_with(mark));
            Column { title: title.strip_prefix(['>', '#']).unwrap_or(title).into(), is_numeric, is_id }
        };
        Self { columns: titles.into_iter().map(column).collect(), rows: rows.into_iter().map(Into::into).collect() }
    }
}

impl Document {
    pub fn new(lead: impl Into<String>) -> Self {
        Self { blocks: vec![Block::Lead(lead.into())] }
    }

    /// A copy in which each text has been through `change`.
    pub fn with_each_text(&self, change: impl Fn(&str) -> String) -> Self {
        let each = |texts: &Vec<String>| texts.iter().map(|text| change(text)).collect();
        let column = |column: &Column| Column { title: change(&column.title), ..*column };
        let blocks = self.blocks.iter().map(|block| match block {
            Block::Lead(text) => Block::Lead(change(text)),
            Block::Conclusion(text) => Block::Conclusion(change(text)),
            Block::Heading(text) => Block::Heading(change(text)),
            Block::Text(text) => Block::Text(change(text)),
            Block::Item(text, details) => Block::Item(change(text), each(details)),
            Block::Commands(text, lines) => Block::Commands(change(text), each(lines)),
            Block::Table(Table { columns, rows }) => Block::Table(Table {
                columns: columns.iter().map(column).collect(),
                rows: rows.iter().map(each).collect(),
            }),
            Block::Code(text) => Block::Code(change(text)),
            Block::Passage(depth, caption, text) => Block::Passage(*depth, change(caption), change(text)),
            Block::Chart(chart) => Block::Chart(chart.clone()),
        });
        Self { blocks: blocks.collect() }
    }

    pub fn conclude(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Conclusion(text.into()));
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub fn item(&mut self, text: impl Into<String>, details: Vec<String>) {
        self.blocks.push(Block::Item(text.into(), details));
    }

    pub fn commands(&mut self, text: impl Into<String>, commands: &[Command], inputs: &str) {
        self.blocks.push(Block::Commands(text.into(), commands.iter().map(|command| command.line(inputs)).collect()));
    }

    pub fn code(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Code(text.into()));
    }

    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    /// A table under a heading, or nothing if it has no rows.
    pub fn section(&mut self, heading: impl Into<String>, table: Table) {
        if !table.rows.is_empty() {
            self.heading(heading);
            self.table(table);
        }
    }
}
