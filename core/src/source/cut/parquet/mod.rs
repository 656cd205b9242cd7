//! Cuts a Parquet file. The new one has the schema, the metadata, the codecs and the row groups of the old.
//!
//! Each leaf column is cut on its own, as Parquet stores it, so no value is converted and no list is put together.
//! Texts are nearly all of a data set, and [`pages`] copies their bytes. The library copies the rest, in [`values`].

mod histograms;
mod levels;
mod pages;
mod rle;
mod values;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use tempfile::{SpooledData, SpooledTempFile};

use self::histograms::{Histograms, shared_levels};
use self::levels::Divider;
use super::Kept;
use super::leftovers::{self, Categories};
use crate::error::Result;
use crate::source::Limits;
use crate::source::input::container::damaged;
use crate::source::input::parquet::{File, in_order, unless_it_panics};

/// A larger column chunk waits for its turn on disk.
const CHUNK_BYTES_IN_MEMORY: usize = 32 << 20;

pub fn cut(from: &Path, out: &mut (dyn Write + Send), kept: &Kept, limits: Limits, threads: usize) -> Result<()> {
    let file = File::open(from, limits)?;
    let properties = Arc::new(properties_of(file.metadata()));
    let mut writer = SerializedFileWriter::new(out, file.leaves().root_schema_ptr(), properties.clone())?;

    let mut is_kept = kept.each();
    let groups = file.metadata().row_groups().iter();
    let masked = groups.map(|group| (group.columns(), is_kept.by_ref().take(group.num_rows() as usize).collect_vec()));
    let masked = masked.filter(|(_, mask)| mask.contains(&true)).collect();
    let (shared, dictionaries) = (shared_levels(file.leaves()), dictionaries(&file));
    let cut_group = |(columns, mask): (&[_], Vec<bool>), send: &mut dyn FnMut(Vec<Chunk>) -> Result<bool>| {
        let (source, mut divider, mut neighbour) = (Arc::new(file.reopen()?), Divider::new(&mask), None);
        let mut cut = |number: usize, column: &ColumnChunkMetaData| {
            let categories = dictionaries.get(number).copied().flatten();
            let (chunk, histograms) = cut_chunk(&source, column, categories, &mut divider, &properties)?;
            match neighbour.replace(histograms.clone()) {
                Some(neighbour) if !histograms.agrees_with(&neighbour, shared[number]) => {
                    Err(damaged("its levels do not fit those of the column before it"))
                }
                _ => Ok(chunk),
            }
        };
        let chunks = columns.iter().enumerate().map(|(number, column)| {
            unless_it_panics(|| cut(number, column))
                .map_err(|error| error.during(format_args!("in the column `{}`", column.column_path().string())))
        });
        send(chunks.try_collect()?).map(drop)
    };
    in_order(masked, threads, 0, cut_group, |chunks| append(chunks, &mut writer).map(|()| true))?;
    writer.close()?;
    Ok(())
}

pub fn may_have_leftovers(path: &Path, limits: Limits) -> Result<bool> {
    Ok(dictionaries(&File::open(path, limits)?).contains(&Some(Categories::Unordered)))
}

/// By leaf, the dictionaries that its writer was given. Those that it made itself have only what their rows use.
fn dictionaries(file: &File) -> Vec<Option<Categories>> {
    let schema = parquet_to_arrow_schema(file.leaves(), file.metadata().file_metadata().key_value_metadata());
    // Parquet's own types need no Arrow schema, so one that cannot be read is no fault.
    schema.map(|schema| leftovers::dictionaries(&schema)).unwrap_or_default()
}

/// Arrow's own schema is among the metadata, and so is carried over.
fn properties_of(metadata: &ParquetMetaData) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(metadata.file_metadata().key_value_metadata().cloned())
        // Some readers want an index of pages for every column or for none.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for column in metadata.row_groups().iter().take(1).flat_map(|group| group.columns()) {
        properties = properties
            .set_column_compression(column.column_path().clone(), column.compression())
            .set_column_dictionary_enabled(column.column_path().clone(), column.dictionary_page_offset().is_some());
    }
    properties.build()
}

/// The pages of one leaf column of a new row group, and their description.
type Chunk = (SpooledData, ColumnCloseResult);

fn cut_chunk(
    source: &Arc<fs::File>,
    column: &ColumnChunkMetaData,
    categories: Option<Categories>,
    divider: &mut Divider,
    properties: &WriterPropertiesPtr,
) -> Result<(Chunk, Histograms)> {
    let mask = divider.mask;
    let reader = || SerializedPageReader::new(source.clone(), column, mask.len(), None);
    let new_chunk = || TrackedWrite::new(SpooledTempFile::new(CHUNK_BYTES_IN_MEMORY));
    let mut out = new_chunk();
    let copied = pages::copy(column, categories, reader()?, divider, SerializedPageWriter::new(&mut out));
    let (description, histograms) = match copied {
        Some(copied) => copied,
        // If they are damaged, the library says how.
        None => {
            out = new_chunk();
            values::copy(column.column_descr_ptr(), reader()?, mask, SerializedPageWriter::new(&mut out), properties)?
        }
    };
    Ok(((out.into_inner()?.into_inner(), description), histograms))
}

fn append(chunks: Vec<Chunk>, writer: &mut SerializedFileWriter<impl Write + Send>) -> Result<()> {
    let mut group = writer.next_row_group()?;
    for (pages, description) in chunks {
        match pages {
            SpooledData::InMemory(bytes) => group.append_column(&Bytes::from(bytes.into_inner()), description)?,
            SpooledData::OnDisk(file) => group.append_column(&file, description)?,
        }
    }
    group.close()?;
    Ok(())
}
