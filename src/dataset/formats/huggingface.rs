//! Parquet splits for Hugging Face `datasets`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListBuilder, RecordBatch, StringArray, StringBuilder};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use serde_json::Value;

use crate::analysis::columns::definitions::SESSION_COLUMNS;
use crate::dataset::case::Case;
use crate::dataset::conversation::openai::{for_api, for_templates};
use crate::dataset::conversation::{Unanswered, alternating_turns};
use crate::dataset::format::{CaseWriter, DatasetFormat, Purpose};
use crate::dataset::output::Output;
use crate::dataset::shape::{Cases, Cut};
use crate::error::Result;
use crate::model::ColumnType;

const ROW_GROUP_BYTES: usize = 16 << 20;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "huggingface",
    description: "Parquet splits and a dataset card",
    cuts: &[(Cases::Session, Cut::Whole)],
    purpose: Purpose::Training(None),
    usage: "import datasets\n\n\
        # messages, workers and coordination are JSON text. conversation is typed, and ends at the first compaction.\n\
        rows = datasets.load_dataset(\".\", split=\"train\")\n\
        for_trl = rows.select_columns([\"conversation\", \"tools\"]).rename_column(\"conversation\", \"messages\")",
    writer: |_| Box::new(HuggingFace::default()),
};

#[derive(Default)]
struct HuggingFace {
    splits: BTreeMap<Option<String>, ArrowWriter<File>>,
}

fn file_of(split: Option<&str>) -> String {
    format!("data/{}-00000-of-00001.parquet", split.unwrap_or("train"))
}

impl CaseWriter for HuggingFace {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        let (label, row) = (case.label(), row(case)?);
        let writer = match self.splits.entry(label.split.clone()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(new) => {
                let file = out.folder.create(&file_of(new.key().as_deref()))?;
                new.insert(ArrowWriter::try_new_with_options(file, row.schema(), options(&row.schema())?)?)
            }
        };
        writer.write(&row)?;
        if writer.in_progress_size() >= ROW_GROUP_BYTES {
            writer.flush()?;
        }
        out.ledger.wrote(&[&label]);
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        out.declare_splits(file_of, "");
        Ok(self.splits.into_values().try_for_each(|writer| writer.close().map(drop))?)
    }
}

fn row(case: &mut Case) -> Result<RecordBatch> {
    let tools = case.conversations.first().map(|head| head.tools()).unwrap_or_default();
    let recording = case.recording(for_api);
    let first_context = case.conversations.iter().take(1).flat_map(|head| head.contexts().into_iter().take(1));
    let turns = alternating_turns(first_context.flat_map(|context| context.turns).collect(), Unanswered::Keep);

    let mut columns: Vec<(String, ArrayRef)> = Vec::new();
    for (name, value) in case.metadata(Vec::new()).as_object().into_iter().flatten() {
        columns.push(
            match SESSION_COLUMNS.iter().any(|column| column.name == name && column.kind() == ColumnType::Integer) {
                true => (name.clone(), Arc::new(Int64Array::from(vec![value.as_i64()]))),
                false => (name.clone(), Arc::new(StringArray::from(vec![value.as_str()]))),
            },
        );
    }
    let coordination = std::mem::take(&mut case.coordination);
    for (name, list) in
        [("messages", recording.messages), ("workers", recording.workers), ("coordination", coordination)]
    {
        columns.push((name.into(), Arc::new(StringArray::from(vec![Value::from(list).to_string()]))));
    }
    for (name, list) in [("conversation", for_templates(&turns)), ("tools", tools.declarations())] {
        let mut items = ListBuilder::new(StringBuilder::new()).with_field(Field::new("element", DataType::Utf8, true));
        items.append_value(list.iter().map(|item| Some(item.to_string())));
        columns.push((name.into(), Arc::new(items.finish())));
    }
    columns.push(("tools_basis".into(), Arc::new(StringArray::from(vec![tools.basis()]))));
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))?)
}

/// A list's elements have Parquet's JSON type. As structs, each call would gain every other tool's arguments.
fn options(schema: &Schema) -> Result<ArrowWriterOptions> {
    let declared = |field: &Arc<Field>| match (field.name(), field.data_type()) {
        (name, DataType::Int64) => format!("optional int64 {name};"),
        (name, DataType::Utf8) => format!("optional binary {name} (STRING);"),
        (name, _) => {
            format!("optional group {name} (LIST) {{ repeated group list {{ optional binary element (JSON); }} }}")
        }
    };
    let message = parse_message_type(&format!(
        "message schema {{ {} }}",
        schema.fields().iter().map(declared).collect::<String>()
    ))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    Ok(options.with_parquet_schema(SchemaDescriptor::new(message.into())))
}
