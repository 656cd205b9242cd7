//! Copies some rows of a leaf column of any type, value by value, through the library's own decoders and encoders.

use std::iter::Peekable;

use parquet::basic::Type;
use parquet::column::page::{Page, PageMetadata, PageReader, PageWriter};
use parquet::column::reader::ColumnReaderImpl;
use parquet::column::writer::{ColumnCloseResult, ColumnWriterImpl};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96Type,
};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::schema::types::ColumnDescPtr;

use super::histograms::Histograms;
use crate::error::Result;
use crate::source::input::container::damaged;

/// How many rows are read at a time.
const BATCH: usize = 256;

pub fn copy(
    column: ColumnDescPtr,
    from: impl PageReader + 'static,
    mask: &[bool],
    to: impl PageWriter,
    properties: &WriterPropertiesPtr,
) -> Result<(ColumnCloseResult, Histograms)> {
    let copy = match column.physical_type() {
        Type::BOOLEAN => copy_as::<BoolType>,
        Type::INT32 => copy_as::<Int32Type>,
        Type::INT64 => copy_as::<Int64Type>,
        Type::INT96 => copy_as::<Int96Type>,
        Type::FLOAT => copy_as::<FloatType>,
        Type::DOUBLE => copy_as::<DoubleType>,
        Type::BYTE_ARRAY => copy_as::<ByteArrayType>,
        Type::FIXED_LEN_BYTE_ARRAY => copy_as::<FixedLenByteArrayType>,
    };
    // pyarrow can write a data page without entries, which the library would take for the end of the column.
    let is_empty = |page: &Page| page.is_data_page() && page.num_values() == 0;
    let from = Pages(from.filter(move |page| !page.as_ref().is_ok_and(is_empty)).peekable());
    copy(column, Box::new(from), mask, Box::new(to), properties.clone())
}

/// Gives the library the pages of an iterator.
struct Pages<I: Iterator>(Peekable<I>);

impl<I: Iterator> Iterator for Pages<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

impl<I: Iterator<Item = ParquetResult<Page>> + Send> PageReader for Pages<I> {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.next().transpose()
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let is_dict = |page: &ParquetResult<Page>| page.as_ref().is_ok_and(Page::is_dictionary_page);
        Ok(self.0.peek().map(|page| PageMetadata { num_rows: None, num_levels: None, is_dict: is_dict(page) }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

fn copy_as<T: DataType>(
    column: ColumnDescPtr,
    from: Box<dyn PageReader>,
    mask: &[bool],
    to: Box<dyn PageWriter + '_>,
    properties: WriterPropertiesPtr,
) -> Result<(ColumnCloseResult, Histograms)> {
    let mut reader = ColumnReaderImpl::<T>::new(column.clone(), from);
    let mut writer = ColumnWriterImpl::<T>::new(column.clone(), properties, to);
    let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
    let mut histograms = Histograms::new(&column);
    for rows in mask.chunks(BATCH) {
        let read = reader.read_records(rows.len(), Some(&mut definitions), Some(&mut repetitions), &mut values);
        let (found, ..) = read.map_err(damaged)?;
        if found < rows.len() || histograms.count([&repetitions, &definitions]).is_none() {
            return Err(damaged("its levels do not fit its rows"));
        }
        // A column has no levels of a kind whose highest is 0. An entry with a repetition level of 0 starts a row.
        let entries = 0..definitions.len().max(rows.len());
        let starts_row = |entry: usize| repetitions.get(entry).is_none_or(|level| *level == 0);
        let (mut rows, mut is_kept) = (rows.iter(), false);
        let kept_entries: Vec<bool> = entries
            .map(|entry| {
                is_kept = if starts_row(entry) { rows.next() == Some(&true) } else { is_kept };
                is_kept
            })
            .collect();
        let has_value = |entry: &usize| definitions.get(*entry).is_none_or(|level| *level == column.max_def_level());
        retain(&mut values, (0..kept_entries.len()).filter(has_value).map(|entry| kept_entries[entry]));
        retain(&mut definitions, kept_entries.iter().copied());
        retain(&mut repetitions, kept_entries.iter().copied());
        if kept_entries.contains(&true) {
            let [definitions, repetitions] = [&definitions, &repetitions].map(|it| (!it.is_empty()).then_some(&it[..]));
            writer.write_batch(&values, definitions, repetitions)?;
        }
        values.clear();
        definitions.clear();
        repetitions.clear();
    }
    Ok((writer.close()?, histograms))
}

fn retain<T>(items: &mut Vec<T>, mut is_kept: impl Iterator<Item = bool>) {
    items.retain(|_| is_kept.next() == Some(true));
}
