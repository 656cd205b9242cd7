//! Copies some rows of a leaf column of texts, page by page.
//!
//! A data page has its [levels](super::levels), and then its values. A value is its length and its bytes, or an index
//! into the dictionary page. So the values of neighbouring rows are copied in one piece.

use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::{Compression, Encoding, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;

use super::histograms::Histograms;
use super::levels::{Divider, Division, Stretch, take_with_length};
use super::rle::{self, bits_for};
use crate::source::cut::leftovers::Categories;

/// Nothing if the column has another type, encoding or codec than texts usually have, or something is wrong with it.
pub fn copy(
    column: &ColumnChunkMetaData,
    categories: Option<Categories>,
    mut from: impl PageReader,
    divider: &mut Divider,
    to: impl PageWriter,
) -> Option<(ColumnCloseResult, Histograms)> {
    let leaf = Some(column.column_descr()).filter(|leaf| leaf.physical_type() == Type::BYTE_ARRAY)?;
    let codec = match column.compression() {
        own @ (Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::ZSTD(_)) => own,
        // The library would put categories in another order, which matters more than their codec.
        _ => categories.map(|_| Compression::SNAPPY)?,
    };
    let (mut out, is_scale) =
        (Output { column, codec, to, written: Vec::new() }, categories == Some(Categories::Ordered));
    let (mut rows_started, mut dictionary, mut body, mut histograms) = (0, None, Vec::new(), Histograms::new(leaf));
    while let Some(page) = from.get_next_page().ok()? {
        if page.is_dictionary_page() {
            dictionary = Some(Dictionary::of(&page, is_scale).filter(|_| rows_started == 0)?);
            continue;
        }
        let (division, values) = divider.divide(&page, leaf, rows_started)?;
        rows_started += division.new_rows;
        histograms.add(&division.histograms);
        let entries = division.stretches.iter().filter(|it| it.is_kept).map(|it| it.entries.len()).sum();
        match page.encoding() {
            _ if entries == 0 => {}
            Encoding::PLAIN => {
                // A writer gives up its dictionary for good once that has grown too large.
                dictionary.take().map_or(Some(()), |dictionary| dictionary.write(&mut out))?;
                body.clone_from(&division.kept_levels);
                copy_texts(values, &division.stretches, &mut body)?;
                out.write_data(&body, entries, Encoding::PLAIN)?;
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                dictionary.as_mut()?.add_page(values, division, entries)?;
            }
            _ => return None,
        }
    }
    dictionary.map_or(Some(()), |dictionary| dictionary.write(&mut out))?;
    out.describe(divider.mask).filter(|_| rows_started == divider.mask.len()).zip(Some(histograms))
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
    /// For each old text, whether it stays.
    stays: Vec<bool>,
    /// The data pages that use it, which have to come after it.
    waiting: Vec<WaitingPage>,
}

/// The kept entries of a data page.
struct WaitingPage {
    entries: usize,
    levels: Vec<u8>,
    old_indexes: Vec<u32>,
}

impl Dictionary {
    fn of(page: &Page, stays_whole: bool) -> Option<Self> {
        let (old, texts) = (page.buffer().clone(), page.num_values() as usize);
        // Each text has four bytes of length, and a damaged page can claim any count.
        (texts <= old.len() / 4).then(|| Self { old, stays: vec![stays_whole; texts], waiting: Vec::new() })
    }

    /// The indexes of a page follow one byte, which is their width.
    fn add_page(&mut self, encoded: &[u8], division: &Division, entries: usize) -> Option<()> {
        let ((width, encoded), stretches) = (encoded.split_first().unwrap_or((&0, &[])), &division.stretches);
        let all = rle::decode(encoded, usize::from(*width), stretches.iter().map(|it| it.values).sum())?;
        let (mut rest, mut old_indexes) = (&all[..], Vec::new());
        for stretch in stretches {
            old_indexes.extend(Some(rest.split_off(..stretch.values)?).filter(|_| stretch.is_kept).unwrap_or_default());
        }
        for index in &old_indexes {
            *self.stays.get_mut(*index as usize)? = true;
        }
        self.waiting.push(WaitingPage { entries, levels: division.kept_levels.clone(), old_indexes });
        Some(())
    }

    /// The texts keep their order, which is that of a column's categories.
    fn write(self, out: &mut Output<impl PageWriter>) -> Option<()> {
        if self.waiting.is_empty() {
            return Some(());
        }
        let (mut rest, mut texts, mut new_indexes, mut num_values) = (&self.old[..], Vec::new(), Vec::new(), 0);
        for stays in self.stays {
            texts.extend(Some(take_with_length(&mut rest)?).filter(|_| stays).unwrap_or_default());
            new_indexes.push(num_values);
            num_values += u32::from(stays);
        }
        let (buf, width) = (out.compress(&texts)?, bits_for(num_values));
        out.write(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false }, texts.len())?;
        for WaitingPage { entries, levels: mut body, old_indexes: mut indexes } in self.waiting {
            indexes.iter_mut().for_each(|index| *index = new_indexes[*index as usize]);
            body.push(width as u8);
            rle::encode(&indexes, width, &mut body);
            out.write_data(&body, entries, Encoding::RLE_DICTIONARY)?;
        }
        Some(())
    }
}

/// The new column chunk.
struct Output<'a, W> {
    /// The old one.
    column: &'a ColumnChunkMetaData,
    codec: Compression,
    to: W,
    written: Vec<(Encoding, PageWriteSpec)>,
}

impl<W: PageWriter> Output<'_, W> {
    fn compress(&self, body: &[u8]) -> Option<Bytes> {
        let compressed = match self.codec {
            Compression::UNCOMPRESSED => body.to_vec(),
            Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(body).ok()?,
            Compression::ZSTD(level) => zstd::bulk::compress(body, level.compression_level()).ok()?,
            _ => return None,
        };
        Some(compressed.into())
    }

    fn write_data(&mut self, body: &[u8], entries: usize, encoding: Encoding) -> Option<()> {
        let page = Page::DataPage {
            buf: self.compress(body)?,
            num_values: entries as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.write(page, body.len())
    }

    fn write(&mut self, page: Page, plain_bytes: usize) -> Option<()> {
        self.written.push((page.encoding(), self.to.write_page(CompressedPage::new(page, plain_bytes)).ok()?));
        Some(())
    }

    fn describe(&self, mask: &[bool]) -> Option<ColumnCloseResult> {
        let pages = || self.written.iter().map(|(_, page)| page);
        let data_pages = || pages().filter(|page| page.page_type == PageType::DATA_PAGE);
        let (data_start, bytes) = (data_pages().next()?.offset as i64, pages().map(|page| page.bytes_written).sum());
        let metadata = ColumnChunkMetaData::builder(self.column.column_descr_ptr())
            .set_compression(self.codec)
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
