//! Cuts a Parquet file. The new one has the schema, the metadata and the codecs of the old.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::BooleanArray;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::RowSelection;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::column::writer::{ColumnCloseResult, ColumnWriterImpl};
use parquet::data_type::{ByteArrayType, DataType, FixedLenByteArrayType, Int96Type};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescriptor;

use super::Kept;
use crate::error::Result;
use crate::source::Limits;
use crate::source::input::parquet::{File as Table, in_order, unless_it_panics};

/// A larger row group is divided, since each thread holds the one that it writes.
const GROUP_BYTES: usize = 48 << 20;

pub fn cut(from: &Path, out: &mut (dyn Write + Send), kept: &Kept, limits: Limits, threads: usize) -> Result<()> {
    // Arrow's own schema is carried over as metadata. Applying it would convert values, only to convert them back.
    let file = Table::open(from, limits)?;
    let properties = Arc::new(properties_of(file.metadata()));
    let mut writer = SerializedFileWriter::new(out, file.leaves().root_schema_ptr(), properties.clone())?;
    let factory = ArrowRowGroupWriterFactory::try_new(&writer, file.schema().clone())?;
    let cutter = Cutter { file: &file, properties, factory };

    let rows = file.metadata().row_groups().iter().map(|group| group.num_rows() as usize);
    let mut is_kept = kept.each();
    let masks = rows.map(|rows| is_kept.by_ref().take(rows).collect_vec());
    let groups = masks.enumerate().filter(|(_, mask)| mask.contains(&true)).collect();
    let encode = |(group, mask): (usize, Vec<bool>), send: &mut dyn FnMut(Vec<Chunk>) -> Result<bool>| {
        unless_it_panics(|| cutter.encode(group, &mask, send))
    };
    in_order(groups, threads, 0, encode, |chunks| append(chunks, &mut writer).map(|()| true))?;
    writer.close()?;
    Ok(())
}

fn properties_of(metadata: &ParquetMetaData) -> WriterProperties {
    let mut properties =
        WriterProperties::builder().set_key_value_metadata(metadata.file_metadata().key_value_metadata().cloned());
    for column in metadata.row_groups().iter().take(1).flat_map(|group| group.columns()) {
        properties = properties
            .set_column_compression(column.column_path().clone(), column.compression())
            .set_column_dictionary_enabled(column.column_path().clone(), column.dictionary_page_offset().is_some());
    }
    properties.build()
}

/// One leaf column of a new row group.
enum Chunk {
    Encoded(ArrowColumnChunk),
    Copied(File, ColumnCloseResult),
}

fn append(chunks: Vec<Chunk>, writer: &mut SerializedFileWriter<impl Write + Send>) -> Result<()> {
    let mut group = writer.next_row_group()?;
    for chunk in chunks {
        match chunk {
            Chunk::Encoded(chunk) => chunk.append_to_row_group(&mut group)?,
            Chunk::Copied(pages, close) => group.append_column(&pages, close)?,
        }
    }
    group.close()?;
    Ok(())
}

/// True for a column that Arrow cannot write back as it was: Spark's times, decimals of any width, and intervals.
fn is_beyond_arrow(column: &ColumnDescriptor) -> bool {
    match column.physical_type() {
        Type::INT96 | Type::FIXED_LEN_BYTE_ARRAY => true,
        Type::BYTE_ARRAY => column.converted_type() == ConvertedType::DECIMAL,
        _ => false,
    }
}

struct Cutter<'a> {
    file: &'a Table,
    properties: WriterPropertiesPtr,
    factory: ArrowRowGroupWriterFactory,
}

impl Cutter<'_> {
    /// Encodes the rows of a row group that `mask` keeps, and sends them as one or more new ones.
    fn encode(&self, group: usize, mask: &[bool], send: &mut dyn FnMut(Vec<Chunk>) -> Result<bool>) -> Result<()> {
        let selection = RowSelection::from_filters(&[BooleanArray::from(mask.to_vec())]);
        let mut batches = self.file.batches(group, ProjectionMask::all(), Some(selection))?.peekable();
        let mut kept_rows = mask.iter().positions(|is_kept| *is_kept);
        while batches.peek().is_some() {
            let (mut writers, mut rows) = (self.factory.create_column_writers(0)?, Vec::new());
            while writers.iter().map(ArrowColumnWriter::memory_size).sum::<usize>() < GROUP_BYTES || rows.is_empty() {
                let Some(batch) = batches.next().transpose()? else { break };
                rows.extend(kept_rows.by_ref().take(batch.num_rows()));
                let fields = self.file.schema().fields().iter().zip(batch.columns());
                let leaves: Vec<_> =
                    fields.map(|(field, array)| compute_leaves(field, array)).flatten_ok().try_collect()?;
                for ((writer, leaf), column) in writers.iter_mut().zip(leaves).zip(self.file.leaves().columns()) {
                    if !is_beyond_arrow(column) {
                        writer.write(&leaf)?;
                    }
                }
            }
            send(
                writers
                    .into_iter()
                    .enumerate()
                    .map(|(leaf, writer)| self.close(writer, group, leaf, &rows))
                    .try_collect()?,
            )?;
        }
        Ok(())
    }

    fn close(&self, writer: ArrowColumnWriter, group: usize, leaf: usize, rows: &[usize]) -> Result<Chunk> {
        let column = self.file.leaves().column(leaf);
        match column.physical_type() {
            _ if !is_beyond_arrow(&column) => Ok(Chunk::Encoded(writer.close()?)),
            Type::INT96 => self.copy::<Int96Type>(group, leaf, rows),
            Type::BYTE_ARRAY => self.copy::<ByteArrayType>(group, leaf, rows),
            _ => self.copy::<FixedLenByteArrayType>(group, leaf, rows),
        }
    }

    /// Copies the physical values and the levels of some rows of a leaf column.
    fn copy<T: DataType>(&self, group: usize, leaf: usize, rows: &[usize]) -> Result<Chunk> {
        let (column, group) = (self.file.leaves().column(leaf), self.file.metadata().row_group(group));
        let file = Arc::new(self.file.reopen()?);
        let pages = SerializedPageReader::new(file, group.column(leaf), group.num_rows() as usize, None)?;
        let mut reader = ColumnReaderImpl::<T>::new(column.clone(), Box::new(pages));
        let mut out = TrackedWrite::new(tempfile::tempfile()?);
        let pages = Box::new(SerializedPageWriter::new(&mut out));
        let mut writer = ColumnWriterImpl::<T>::new(column, self.properties.clone(), pages);
        let mut next = 0;
        for row in rows {
            let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
            reader.skip_records(row - next)?;
            reader.read_records(1, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
            let [definitions, repetitions] = [&definitions, &repetitions].map(|it| (!it.is_empty()).then_some(&it[..]));
            writer.write_batch(&values, definitions, repetitions)?;
            next = row + 1;
        }
        let close = writer.close()?;
        Ok(Chunk::Copied(out.into_inner()?, close))
    }
}
