//! Tells from a data page's levels which of its values belong to the rows that are kept.
//!
//! Each entry of a page has a repetition and a definition level. One whose repetition level is 0 starts a row, and only
//! one with the highest definition level has a value. Where the highest level of a kind is 0, none of it is stored.

use std::ops::Range;

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::histograms::Histograms;
use super::rle::{self, bits_for};

/// A page's entries, divided into the kept and the dropped.
pub struct Division {
    pub stretches: Vec<Stretch>,
    /// The levels of the kept ones, as a page of version 1 starts with them.
    pub kept_levels: Vec<u8>,
    /// How many rows start in the page.
    pub new_rows: usize,
    pub histograms: Histograms,
}

/// Neighbouring entries that are all kept, or all dropped.
pub struct Stretch {
    pub is_kept: bool,
    pub entries: Range<usize>,
    pub values: usize,
}

/// Divides the pages of one row group.
pub struct Divider<'a> {
    /// Whether each row is kept.
    pub mask: &'a [bool],
    /// The members of a struct often have the same levels, and then need not be divided again.
    latest: Option<(Levels, Division)>,
}

/// All that a page's division depends on. Each pair is of repetition and of definition.
#[derive(PartialEq)]
struct Levels {
    rows_before: usize,
    entries: usize,
    highest: [u32; 2],
    encoded: [Vec<u8>; 2],
}

impl<'a> Divider<'a> {
    pub fn new(mask: &'a [bool]) -> Self {
        Self { mask, latest: None }
    }

    /// Also gives the page's values. Nothing if its levels are damaged, or have the deprecated encoding.
    pub fn divide<'p>(
        &mut self,
        page: &'p Page,
        leaf: &ColumnDescriptor,
        rows_before: usize,
    ) -> Option<(&Division, &'p [u8])> {
        let highest = [leaf.max_rep_level(), leaf.max_def_level()].map(|level| level.unsigned_abs().into());
        let (encoded, values) = split(page, highest)?;
        let levels = Levels { rows_before, entries: page.num_values() as usize, highest, encoded };
        let division = match self.latest.take() {
            Some((known, division)) if known == levels => division,
            _ => levels.divide(self.mask, Histograms::new(leaf))?,
        };
        Some((&self.latest.insert((levels, division)).1, values))
    }
}

/// A data page's two kinds of level, and its values.
fn split(page: &Page, highest: [u32; 2]) -> Option<([Vec<u8>; 2], &[u8])> {
    let mut rest = &page.buffer()[..];
    let mut take = |kind: usize| match *page {
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            rest.split_off(..[rep_levels_byte_len, def_levels_byte_len][kind] as usize)
        }
        _ if highest[kind] == 0 => Some(&[][..]),
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
            let is_hybrid = [rep_level_encoding, def_level_encoding][kind] == Encoding::RLE;
            Some(&take_with_length(&mut rest).filter(|_| is_hybrid)?[4..])
        }
        Page::DictionaryPage { .. } => None,
    };
    Some(([take(0)?.to_vec(), take(1)?.to_vec()], rest))
}

/// Takes four bytes of length, and so many bytes after them.
#[inline]
pub fn take_with_length<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    bytes.split_off(..4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

impl Levels {
    fn divide(&self, mask: &[bool], mut histograms: Histograms) -> Option<Division> {
        let levels = [self.decoded(0, mask)?, self.decoded(1, mask)?];
        histograms.count([&levels[0], &levels[1]])?;
        let mut starts = row_starts(&levels, self.highest[1]);
        let new_rows = starts.len() - 1;
        let mut rows = self.rows_before..self.rows_before + new_rows;
        // The last row of the page before may go on in this one.
        if starts[0].entry > 0 {
            rows.start = rows.start.checked_sub(1)?;
            starts.insert(0, Start::default());
        }
        let mut row = 0;
        let stretch = |alike: &[bool]| {
            let (start, end) = (starts[row], starts[row + alike.len()]);
            row += alike.len();
            let (entries, values) = (start.entry as usize..end.entry as usize, (end.value - start.value) as usize);
            Stretch { is_kept: alike[0], entries, values }
        };
        let stretches: Vec<Stretch> = mask.get(rows)?.chunk_by(bool::eq).map(stretch).collect();

        let mut kept_levels = Vec::new();
        for (all, highest) in levels.iter().zip(self.highest).filter(|(_, highest)| *highest > 0) {
            let (mut kept, mut encoded) = (Vec::with_capacity(all.len()), Vec::new());
            stretches.iter().filter(|it| it.is_kept).for_each(|it| kept.extend(&all[it.entries.clone()]));
            rle::encode(&kept, bits_for(highest), &mut encoded);
            kept_levels.extend((encoded.len() as u32).to_le_bytes());
            kept_levels.extend(encoded);
        }
        Some(Division { stretches, kept_levels, new_rows, histograms })
    }

    fn decoded(&self, kind: usize, mask: &[bool]) -> Option<Vec<u32>> {
        match self.highest {
            // Without repetition each entry is a row, so a page that claims more is damaged.
            [0, _] if self.entries > mask.len() => None,
            highest if highest[kind] == 0 => Some(vec![0; self.entries]),
            highest => rle::decode(&self.encoded[kind], bits_for(highest[kind]), self.entries),
        }
    }
}

/// How many of a page's entries and values come before a row.
#[derive(Clone, Copy, Default)]
struct Start {
    entry: u32,
    value: u32,
}

/// The start of each row, and then the page's end. It takes no branch on a level, since no processor could guess those.
fn row_starts([repetitions, definitions]: &[Vec<u32>; 2], of_a_value: u32) -> Vec<Start> {
    let rows = repetitions.iter().filter(|level| **level == 0).count();
    let (mut starts, mut next, mut row) = (vec![Start::default(); rows + 1], Start::default(), 0);
    for (repetition, definition) in repetitions.iter().zip(definitions) {
        starts[row] = next;
        row += usize::from(*repetition == 0);
        next = Start { entry: next.entry + 1, value: next.value + u32::from(*definition == of_a_value) };
    }
    starts[rows] = next;
    starts
}
