//! Copies some rows of a leaf column of texts, page by page.
//!
//! A data page has a repetition and a definition level for each entry, and then the values. An entry whose repetition
//! level is 0 starts a row, and only one with the highest definition level has a value. A value is its length and its
//! bytes, or an index into the dictionary page. So the values of neighbouring rows are copied in one piece.

use std::ops::Range;

use itertools::Itertools;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;

use super::rle;

/// The column has another type, encoding or codec than texts usually have, or something is wrong with it.
pub struct Unusual;

pub fn copy(
    column: &ColumnChunkMetaData,
    from: impl PageReader,
    mask: &[bool],
    to: impl PageWriter,
) -> Result<ColumnCloseResult, Unusual> {
    let mut out = Output { column, to, written: Vec::new() };
    copy_pages(from, mask, &mut out).and_then(|()| out.describe(mask)).ok_or(Unusual)
}

fn copy_pages(mut from: impl PageReader, mask: &[bool], out: &mut Output<impl PageWriter>) -> Option<()> {
    let leaf = Some(out.column.column_descr()).filter(|leaf| leaf.physical_type() == Type::BYTE_ARRAY)?;
    let mut levels = [leaf.max_rep_level(), leaf.max_def_level()].map(Levels::up_to);
    let (mut rows, mut dictionary, mut body) = (Rows { mask, started: 0 }, None, Vec::new());
    while let Some(page) = from.get_next_page().ok()? {
        if page.is_dictionary_page() {
            dictionary = Some(Dictionary::of(&page).filter(|_| rows.started == 0)?);
            continue;
        }
        let values = read_levels(&page, &mut levels)?;
        let stretches = rows.stretches(page.num_values() as usize, &levels)?;
        let kept = stretches.iter().filter(|it| it.is_kept).map(|it| it.entries.clone()).collect_vec();
        if kept.is_empty() {
            continue;
        }
        body.clear();
        levels.iter().for_each(|levels| levels.write(&kept, &mut body));
        let entries = kept.iter().map(Range::len).sum();
        match page.encoding() {
            Encoding::PLAIN => {
                // A writer gives up its dictionary for good once that has grown too large.
                dictionary.take().map_or(Some(()), |dictionary| dictionary.write(out))?;
                copy_texts(values, &stretches, &mut body)?;
                out.write(out.data_page(&body, entries, Encoding::PLAIN)?)?;
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let dictionary = dictionary.as_mut()?;
                dictionary.copy_indexes(values, &stretches, &mut body)?;
                dictionary.waiting.push(out.data_page(&body, entries, Encoding::RLE_DICTIONARY)?);
            }
            _ => return None,
        }
    }
    dictionary.map_or(Some(()), |dictionary| dictionary.write(out)).filter(|()| rows.started == mask.len())
}

/// A page's levels of one kind. If the highest is 0, none are stored.
struct Levels {
    highest: u32,
    of_entries: Vec<u32>,
}

impl Levels {
    fn up_to(highest: i16) -> Self {
        Self { highest: highest.unsigned_abs().into(), of_entries: Vec::new() }
    }

    fn write(&self, kept: &[Range<usize>], out: &mut Vec<u8>) {
        if self.highest > 0 {
            let (mut levels, mut encoded) = (Vec::with_capacity(self.of_entries.len()), Vec::new());
            kept.iter().for_each(|entries| levels.extend(&self.of_entries[entries.clone()]));
            rle::encode(&levels, bits_for(self.highest), &mut encoded);
            out.extend((encoded.len() as u32).to_le_bytes());
            out.extend(encoded);
        }
    }
}

fn bits_for(highest: u32) -> usize {
    (u32::BITS - highest.leading_zeros()) as usize
}

/// Decodes a data page's repetition and definition levels, and returns the rest of it.
fn read_levels<'p>(page: &'p Page, levels: &mut [Levels; 2]) -> Option<&'p [u8]> {
    let mut rest = &page.buffer()[..];
    for (kind, Levels { highest, of_entries }) in levels.iter_mut().enumerate() {
        let encoded = match *page {
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                rest.split_off(..[rep_levels_byte_len, def_levels_byte_len][kind] as usize)?
            }
            _ if *highest == 0 => &[],
            Page::DataPage { rep_level_encoding, def_level_encoding, .. }
                if [rep_level_encoding, def_level_encoding][kind] == Encoding::RLE =>
            {
                &take_with_length(&mut rest)?[4..]
            }
            _ => return None,
        };
        if *highest > 0 {
            rle::decode(encoded, bits_for(*highest), page.num_values() as usize, of_entries)?;
        }
    }
    Some(rest)
}

/// Takes four bytes of length, and so many bytes after them.
#[inline]
fn take_with_length<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    bytes.split_off(..4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

/// Neighbouring entries of a page that are all kept, or all dropped.
struct Stretch {
    is_kept: bool,
    entries: Range<usize>,
    values: usize,
}

/// The rows of a row group, as its pages go by.
struct Rows<'a> {
    mask: &'a [bool],
    started: usize,
}

impl Rows<'_> {
    /// Divides the next page.
    fn stretches(&mut self, entries: usize, [repetitions, definitions]: &[Levels; 2]) -> Option<Vec<Stretch>> {
        let mut starts = match repetitions.highest {
            0 => (0..Some(entries).filter(|entries| *entries <= self.mask.len())? as u32).collect(),
            _ => places_of(repetitions.of_entries.iter().map(|level| *level == 0)),
        };
        let mut rows = self.started..self.started + starts.len();
        self.started = rows.end;
        // The last row of the page before may go on in this one.
        if entries > 0 && starts.first() != Some(&0) {
            rows.start = rows.start.checked_sub(1)?;
            starts.insert(0, 0);
        }
        starts.push(entries as u32);
        let mask = self.mask.get(rows)?;
        let mut ends = places_of(mask.iter().zip(mask.iter().skip(1)).map(|(row, next)| row != next));
        ends.extend(mask.len().checked_sub(1).map(|last| last as u32));
        let (mut stretches, mut start, mut nulls) = (Vec::with_capacity(ends.len()), 0, 0);
        let nulls_before = running_count(definitions.of_entries.iter().map(|level| *level != definitions.highest));
        for last in ends {
            let end = starts[last as usize + 1] as usize;
            let own_nulls = nulls_before.get(end).map_or(0, |all| all - std::mem::replace(&mut nulls, *all));
            let (is_kept, values) = (mask[last as usize], end - start - own_nulls as usize);
            stretches.push(Stretch { is_kept, entries: std::mem::replace(&mut start, end)..end, values });
        }
        Some(stretches)
    }
}

/// Where the flags are true. It takes no branch on a flag, since no processor could guess those.
fn places_of(flags: impl ExactSizeIterator<Item = bool>) -> Vec<u32> {
    let (mut places, mut found) = (vec![0; flags.len() + 1], 0);
    for (place, flag) in flags.enumerate() {
        places[found] = place as u32;
        found += usize::from(flag);
    }
    places.truncate(found);
    places
}

/// How many of the flags are true before each, and in all.
fn running_count(flags: impl Iterator<Item = bool>) -> Vec<u32> {
    let mut count = 0;
    let after_each = flags.map(|flag| {
        count += u32::from(flag);
        count
    });
    [0].into_iter().chain(after_each).collect()
}

fn copy_texts(mut texts: &[u8], stretches: &[Stretch], out: &mut Vec<u8>) -> Option<()> {
    for stretch in stretches {
        let start = texts;
        for _ in 0..stretch.values {
            take_with_length(&mut texts)?;
        }
        if stretch.is_kept {
            out.extend_from_slice(&start[..start.len() - texts.len()]);
        }
    }
    Some(())
}

/// A column's dictionary. The new one has only the texts of kept rows, so that nothing of a dropped one is left.
struct Dictionary {
    old: bytes::Bytes,
    /// For each old text, where it is, and its new index once it has one.
    texts: Vec<(Range<usize>, Option<u32>)>,
    new: Vec<u8>,
    new_texts: u32,
    /// The data pages that use it, which have to come after it.
    waiting: Vec<CompressedPage>,
}

impl Dictionary {
    fn of(page: &Page) -> Option<Self> {
        let (old, mut texts) = (page.buffer().clone(), Vec::new());
        let mut rest = &old[..];
        for _ in 0..page.num_values() {
            let start = old.len() - rest.len();
            texts.push((start..start + take_with_length(&mut rest)?.len(), None));
        }
        Some(Self { old, texts, new: Vec::new(), new_texts: 0, waiting: Vec::new() })
    }

    /// The indexes of a page follow one byte, which is their width.
    fn copy_indexes(&mut self, encoded: &[u8], stretches: &[Stretch], out: &mut Vec<u8>) -> Option<()> {
        let (width, encoded) = encoded.split_first().unwrap_or((&0, &[]));
        let (mut old, mut new) = (Vec::new(), Vec::new());
        rle::decode(encoded, usize::from(*width), stretches.iter().map(|it| it.values).sum(), &mut old)?;
        let mut rest = &old[..];
        for stretch in stretches {
            for index in Some(rest.split_off(..stretch.values)?).filter(|_| stretch.is_kept).unwrap_or_default() {
                let (place, new_index) = self.texts.get_mut(*index as usize)?;
                new.push(*new_index.get_or_insert_with(|| {
                    self.new.extend_from_slice(&self.old[place.clone()]);
                    self.new_texts += 1;
                    self.new_texts - 1
                }));
            }
        }
        let width = bits_for(self.new_texts);
        out.push(width as u8);
        rle::encode(&new, width, out);
        Some(())
    }

    fn write(self, out: &mut Output<impl PageWriter>) -> Option<()> {
        if self.waiting.is_empty() {
            return Some(());
        }
        let (buf, num_values) = (out.compress(&self.new)?, self.new_texts);
        let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        [CompressedPage::new(page, self.new.len())].into_iter().chain(self.waiting).try_for_each(|page| out.write(page))
    }
}

/// The new column chunk.
struct Output<'a, W> {
    /// The old one.
    column: &'a ColumnChunkMetaData,
    to: W,
    written: Vec<(Encoding, PageWriteSpec)>,
}

impl<W: PageWriter> Output<'_, W> {
    fn compress(&self, body: &[u8]) -> Option<bytes::Bytes> {
        let compressed = match self.column.compression() {
            Compression::UNCOMPRESSED => body.to_vec(),
            Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(body).ok()?,
            Compression::ZSTD(level) => zstd::bulk::compress(body, level.compression_level()).ok()?,
            _ => return None,
        };
        Some(compressed.into())
    }

    fn data_page(&self, body: &[u8], entries: usize, encoding: Encoding) -> Option<CompressedPage> {
        let page = Page::DataPage {
            buf: self.compress(body)?,
            num_values: entries as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Some(CompressedPage::new(page, body.len()))
    }

    fn write(&mut self, page: CompressedPage) -> Option<()> {
        self.written.push((page.encoding(), self.to.write_page(page).ok()?));
        Some(())
    }

    fn describe(&self, mask: &[bool]) -> Option<ColumnCloseResult> {
        let pages = || self.written.iter().map(|(_, page)| page);
        let data_pages = || pages().filter(|page| page.page_type == parquet::basic::PageType::DATA_PAGE);
        let (data_start, bytes) = (data_pages().next()?.offset as i64, pages().map(|page| page.bytes_written).sum());
        let metadata = ColumnChunkMetaData::builder(self.column.column_descr_ptr())
            .set_compression(self.column.compression())
            .set_encodings(self.written.iter().map(|(encoding, _)| *encoding).chain([Encoding::RLE]).unique().collect())
            .set_num_values(data_pages().map(|page| i64::from(page.num_values)).sum())
            .set_total_compressed_size(bytes as i64)
            .set_total_uncompressed_size(pages().map(|page| page.uncompressed_size as i64).sum())
            .set_dictionary_page_offset((data_start > 0).then_some(0))
            .set_data_page_offset(data_start);
        Some(ColumnCloseResult {
            bytes_written: bytes,
            rows_written: mask.iter().filter(|is_kept| **is_kept).count() as u64,
            metadata: metadata.build().ok()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        })
    }
}
