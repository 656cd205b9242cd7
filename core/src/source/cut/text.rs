//! Cuts JSONL, JSON and CSV. It divides the text as its reader did, and copies bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use super::Kept;
use super::reductions::without_reductions;
use crate::error::Result;
use crate::model::Layout;
use crate::source::input::compression::head_of;
use crate::source::input::container::damaged;
use crate::source::input::lines::{Line, Lines};
use crate::source::input::outer::Outer;
use crate::source::input::text::{decoded, text_of};
use crate::source::input::{compression, csv};
use crate::source::runs::documents::arrays_in;
use crate::source::{Input, Limits};

pub fn cut(from: &Path, out: &mut dyn Write, layout: Layout, kept: &Kept, limits: Limits) -> Result<()> {
    let (input, mut buffer) = (Input { path: from.into(), ..Input::default() }, Vec::new());
    let mut lines = Lines::open(&input, &mut buffer, limits, false)?;
    let mut out = Encoded::like(from, out)?;
    match layout {
        Layout::Lines => cut_lines(&mut lines, &mut out, kept),
        Layout::Arrays => cut_arrays(from, &mut out, kept, limits),
        Layout::Delimited => cut_delimited(from, out, kept, limits),
        Layout::List(path) => {
            let (mut values, mut outer) = (Values::new(from, out, kept)?, Outer::new(path));
            values.has_header = path == ".samples";
            while lines.enter_list(&mut outer) {
                values.cut(&mut lines)?;
            }
            values.finish()
        }
        _ => {
            let mut values = Values::new(from, out, kept)?;
            values.cut(&mut lines)?;
            values.finish()
        }
    }
}

fn cut_lines(lines: &mut Lines, out: &mut Encoded, kept: &Kept) -> Result<()> {
    for number in 1..=kept.0.last().map_or(0, |extent| extent.last) {
        match lines.next() {
            Some((_, Line::Bytes(line))) if kept.has(number) => out.write_line(line)?,
            Some(_) => {}
            None => break,
        }
    }
    Ok(())
}

fn cut_delimited<'a>(from: &Path, out: Encoded<'a>, kept: &'a Kept, limits: Limits) -> Result<()> {
    let (mut records, mut values) = (csv::File::open(from, limits)?.records()?, Values::new(from, out, kept)?);
    records.byte_headers().map_err(damaged)?;
    // The header is kept, as if it were row 0.
    for is_kept in std::iter::once(true).chain(kept.each()) {
        let mut row = values.take_until(records.position().byte())?;
        // The reader stops between the two bytes of a CRLF.
        if row.ends_with(b"\r") && values.text.fill_buf()?.starts_with(b"\n") {
            row.extend(values.take_until(values.offset + 1)?);
        }
        if is_kept {
            values.out.write(&row)?;
        }
        if !records.read_byte_record(&mut Default::default()).map_err(damaged)? {
            break;
        }
    }
    Ok(())
}

fn cut_arrays(from: &Path, out: &mut Encoded, kept: &Kept, limits: Limits) -> Result<()> {
    let mut bytes = Vec::new();
    text_at(from)?.read_to_end(&mut bytes)?;
    // A stand-in of the same length for what is not UTF-8, so that a place in the text is a place in the bytes.
    let text: String =
        bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect();
    for (_, (span, _)) in (1..).zip(arrays_in(&text, limits)).filter(|(number, _)| kept.has(*number)) {
        out.write_line(&bytes[span])?;
    }
    Ok(())
}

fn text_at(path: &Path) -> io::Result<BufReader<Box<dyn Read>>> {
    Ok(BufReader::with_capacity(1 << 17, decoded(compression::open(path)?.0)))
}

/// Copies the kept values, and what is around their arrays. A splitter drops white space, so it has its own text.
struct Values<'a> {
    text: BufReader<Box<dyn Read>>,
    offset: u64,
    out: Encoded<'a>,
    kept: &'a Kept,
    number: u32,
    /// A value of this array has been written, so the next needs its comma.
    has_sibling: bool,
    /// It is an Inspect log, whose header quotes its samples.
    has_header: bool,
}

impl<'a> Values<'a> {
    fn new(from: &Path, out: Encoded<'a>, kept: &'a Kept) -> Result<Self> {
        let text = text_at(from)?;
        Ok(Self { text, offset: 0, out, kept, number: 0, has_sibling: false, has_header: false })
    }

    fn cut(&mut self, lines: &mut Lines) -> Result<()> {
        while let Some(index) = lines.next().map(|(place, _)| place.index) {
            self.number += 1;
            let is_kept = self.kept.has(self.number);
            let between = self.take_until(lines.offset() - lines.value_length())?;
            let only_separates = index != Some(0) && between.iter().all(|byte| b", \t\r\n\0".contains(byte));
            if !only_separates || is_kept && self.has_sibling {
                self.write_surroundings(between)?;
            }
            self.has_sibling = is_kept || only_separates && self.has_sibling;
            let value = self.take_until(lines.offset())?;
            if is_kept {
                self.out.write(&value)?;
            }
        }
        Ok(())
    }

    fn take_until(&mut self, end: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (end - self.offset) as usize];
        self.text.read_exact(&mut bytes)?;
        self.offset = end;
        Ok(bytes)
    }

    fn finish(mut self) -> Result<()> {
        let mut rest = Vec::new();
        self.text.read_to_end(&mut rest)?;
        self.write_surroundings(rest)
    }

    fn write_surroundings(&mut self, text: Vec<u8>) -> Result<()> {
        self.out.write(&if self.has_header { without_reductions(text)? } else { text })
    }
}

/// Gives text back the byte order mark and the encoding that reading took from it.
struct Encoded<'a> {
    out: &'a mut dyn Write,
    utf16: Option<fn(u16) -> [u8; 2]>,
}

impl<'a> Encoded<'a> {
    fn like(model: &Path, out: &'a mut dyn Write) -> Result<Self> {
        let head = head_of(compression::open(model)?.0)?;
        type Encoder = fn(u16) -> [u8; 2];
        let (mark, utf16): (usize, Option<Encoder>) = match head[..] {
            [0xef, 0xbb, 0xbf, ..] => (3, None),
            [0xff, 0xfe, ..] => (2, Some(u16::to_le_bytes)),
            [0xfe, 0xff, ..] => (2, Some(u16::to_be_bytes)),
            _ => (0, None),
        };
        out.write_all(&head[..mark])?;
        Ok(Self { out, utf16 })
    }

    fn write(&mut self, text: &[u8]) -> Result<()> {
        let Some(bytes_of) = self.utf16 else { return Ok(self.out.write_all(text)?) };
        let encoded: Vec<u8> = text_of(text).encode_utf16().flat_map(bytes_of).collect();
        Ok(self.out.write_all(&encoded)?)
    }

    fn write_line(&mut self, line: &[u8]) -> Result<()> {
        self.write(line)?;
        self.write(b"\n")
    }
}
