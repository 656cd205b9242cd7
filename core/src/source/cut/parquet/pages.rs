//! Copies some rows of a leaf column of texts, page by page.
//!
//! A data page has its [levels](super::levels), and then its values. A value is its length and its bytes, or an index
//! into the dictionary page. So the values of neighbouring rows are copied in one piece.

use std::ops::Range;

use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::{Compression, Encoding, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;

use super::levels::{Divider, Division, Stretch, take_with_length};
use super::rle::{self, bits_for};

/// The column has another type, encoding or codec than texts usually have, or something is wrong with it.
pub struct Unusual;

pub fn copy(
    column: &ColumnChunkMetaData,
    from: impl PageReader,
    divider: &mut Divider,
    to: impl PageWriter,
) -> Result<ColumnCloseResult, Unusual> {
    let mut out = Output { column, to, written: Vec::new() };
    copy_pages(from, divider, &mut out).and_then(|()| out.describe(divider.mask)).ok_or(Unusual)
}

fn copy_pages(mut from: impl PageReader, divider: &mut Divider, out: &mut Output<impl PageWriter>) -> Option<()> {
    let leaf = Some(out.column.column_descr()).filter(|leaf| leaf.physical_type() == Type::BYTE_ARRAY)?;
    let (mut rows_started, mut dictionary, mut body) = (0, None, Vec::new());
    while let Some(page) = from.get_next_page().ok()? {
        if page.is_dictionary_page() {
            dictionary = Some(Dictionary::of(&page).filter(|_| rows_started == 0)?);
            continue;
        }
        let (Division { stretches, kept_levels, new_rows }, values) = divider.divide(&page, leaf, rows_started)?;
        rows_started += new_rows;
        let entries = stretches.iter().filter(|it| it.is_kept).map(|it| it.entries.len()).sum();
        if entries == 0 {
            continue;
        }
        body.clone_from(kept_levels);
        match page.encoding() {
            Encoding::PLAIN => {
                // A writer gives up its dictionary for good once that has grown too large.
                dictionary.take().map_or(Some(()), |dictionary| dictionary.write(out))?;
                copy_texts(values, stretches, &mut body)?;
                out.write(out.data_page(&body, entries, Encoding::PLAIN)?)?;
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let dictionary = dictionary.as_mut()?;
                dictionary.copy_indexes(values, stretches, &mut body)?;
                dictionary.waiting.push(out.data_page(&body, entries, Encoding::RLE_DICTIONARY)?);
            }
            _ => return None,
        }
    }
    dictionary.map_or(Some(()), |dictionary| dictionary.write(out)).filter(|()| rows_started == divider.mask.len())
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
    old: Bytes,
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
        let old = rle::decode(encoded, usize::from(*width), stretches.iter().map(|it| it.values).sum())?;
        let (mut rest, mut new) = (&old[..], Vec::new());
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
    fn compress(&self, body: &[u8]) -> Option<Bytes> {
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
        let data_pages = || pages().filter(|page| page.page_type == PageType::DATA_PAGE);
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
