//! Standard output, and the formats that results take there.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use sessift::{Choice, Error, ErrorKind, Format, Report, Result, masked, printable};

use super::progress;

pub const DOCUMENTS: &[Format] = &[Format::Table, Format::Json, Format::Markdown, Format::Html];
pub const FIGURES: &[Format] =
    &[Format::Table, Format::Json, Format::Csv, Format::Markdown, Format::Html, Format::Arrow, Format::Parquet];
pub const ROWS: &[Format] =
    &[Format::Table, Format::Json, Format::Jsonl, Format::Csv, Format::Markdown, Format::Arrow, Format::Parquet];

pub struct Output {
    writer: BufWriter<StdoutLock<'static>>,
    pub is_terminal: bool,
    pub masks_credentials: bool,
    has_begun: bool,
}

impl Output {
    pub fn new(masks_credentials: bool) -> Self {
        Self {
            writer: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            is_terminal: io::stdout().is_terminal(),
            masks_credentials,
            has_begun: false,
        }
    }

    pub fn report(&mut self, result: &(impl Report + ?Sized), format: Format) -> Result<()> {
        if format.is_binary() && self.is_terminal {
            return Err(Error::new(ErrorKind::Usage, format!("{} is not written to a terminal", format.name()))
                .with_hint("redirect it to a file"));
        }
        let is_styled = self.is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let format = if format == Format::Table && is_styled { Format::Terminal } else { format };
        if self.masks_credentials { result.write(self, format) } else { result.write_unmasked(self, format) }
    }

    pub fn lines(&mut self, text: impl Display) -> Result<()> {
        let text = text.to_string();
        let text = if self.masks_credentials { masked(&text) } else { text.as_str().into() };
        text.lines().try_for_each(|line| Ok(writeln!(self, "{}", printable(line))?))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.has_begun, true) {
            progress::finish();
        }
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
