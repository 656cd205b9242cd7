//! JSON rows as Arrow and Parquet.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::json::reader::{ReaderBuilder, infer_json_schema_from_iterator};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::Value;

pub fn schema_of(rows: &[Value]) -> SchemaRef {
    Arc::new(infer_json_schema_from_iterator(rows.iter().map(without_null_items).map(Ok)).unwrap())
}

/// Arrow cannot infer the type of a list that has both objects and nulls.
fn without_null_items(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(without_null_items).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (key, without_null_items(value))).collect(),
        other => other.clone(),
    }
}

pub fn batch_of(rows: &[Value], schema: &SchemaRef) -> RecordBatch {
    let mut decoder = ReaderBuilder::new(schema.clone()).build_decoder().unwrap();
    decoder.serialize(rows).unwrap();
    decoder.flush().unwrap().unwrap()
}

pub fn parquet_of(rows: &[Value], properties: WriterProperties) -> Vec<u8> {
    let schema = schema_of(rows);
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties)).unwrap();
    writer.write(&batch_of(rows, &schema)).unwrap();
    writer.into_inner().unwrap()
}
