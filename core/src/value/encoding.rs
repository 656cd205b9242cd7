//! How Arrow's cells are written as JSON, where its own writer refuses them or differs from a JSON export.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray, FixedSizeBinaryArray, MapArray, StringViewArray};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};

use crate::json::Json;

pub fn json_options() -> EncoderOptions {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(OwnEncoders))
}

/// True for Arrow's JSON type, in which `datasets` keeps a value whose shape differs from row to row.
pub fn holds_json(field: &FieldRef) -> bool {
    field.extension_type_name() == Some("arrow.json")
}

#[derive(Debug)]
struct OwnEncoders;

impl EncoderFactory for OwnEncoders {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match array.data_type() {
            DataType::Utf8View if holds_json(field) => Box::new(Documents(array.as_string_view())),
            DataType::FixedSizeBinary(16) => Box::new(Uuids(array.as_fixed_size_binary())),
            DataType::Map(..) if !array.as_map().key_type().is_string() => {
                let maps = array.as_map();
                let [keys, values] = [maps.keys(), maps.values()].map(|array| make_encoder(field, array, options));
                Box::new(Maps { maps, keys: keys?, values: values? })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

struct Documents<'a>(&'a StringViewArray);

impl Encoder for Documents<'_> {
    /// Nothing checks what is written into such a column, so a cell that is no JSON stays a text.
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match Json::embedded(self.0.value(row)).raw() {
            Some(json) => out.extend(json.as_bytes()),
            None => serde_json::to_writer(out, self.0.value(row)).expect("a vector takes all"),
        }
    }
}

struct Uuids<'a>(&'a FixedSizeBinaryArray);

impl Encoder for Uuids<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|bytes| hex::encode(&self.0.value(row)[bytes]));
        write!(out, "\"{}\"", groups.join("-")).expect("a vector takes all");
    }
}

/// Maps whose keys are no text. Each key's JSON stands for it.
struct Maps<'a> {
    maps: &'a MapArray,
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for Maps<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let (start, end) = (self.maps.offsets()[row] as usize, self.maps.offsets()[row + 1] as usize);
        out.push(b'{');
        for entry in start..end {
            out.extend((entry > start).then_some(b','));
            let mut key = Vec::new();
            self.keys.encode(entry, &mut key);
            match key.first() {
                Some(b'"') => out.extend(key),
                _ => serde_json::to_writer(&mut *out, &String::from_utf8_lossy(&key)).expect("a vector takes all"),
            }
            out.push(b':');
            match self.values.is_null(entry) {
                true => out.extend(b"null"),
                false => self.values.encode(entry, out),
            }
        }
        out.push(b'}');
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use arrow::array::{ArrayRef, Float64Builder, Int32Builder, MapBuilder, RecordBatch};
    use arrow::datatypes::{Field, Schema};

    use super::*;
    use crate::value::Column;

    #[test]
    fn a_cell_of_the_json_type_is_the_value_that_it_holds() {
        let named = [("ARROW:extension:name".to_owned(), "arrow.json".to_owned())];
        let field = Field::new("cell", DataType::Utf8View, false).with_metadata(HashMap::from(named));
        let cells = Arc::new(StringViewArray::from(vec![r#"{"a":1}"#, r#""text""#, "{cut"]));
        let rows =
            Column::of_rows(RecordBatch::try_new(Schema::new(vec![field]).into(), vec![cells]).unwrap()).unwrap();
        let written: Vec<_> = rows.rows().filter_map(|row| row.get("cell").json().raw()).collect();
        assert_eq!(written, [r#"{"a":1}"#, r#""text""#, r#""{cut""#]);
    }

    #[test]
    fn a_map_with_numbers_for_keys_and_a_uuid_are_as_a_json_export_has_them() {
        let mut maps = MapBuilder::new(None, Int32Builder::new(), Float64Builder::new());
        maps.keys().append_slice(&[7, -1]);
        maps.values().extend([Some(0.5), None]);
        maps.append(true).unwrap();
        let ids = FixedSizeBinaryArray::try_from_iter([Vec::from_iter(0..16)].into_iter()).unwrap();
        let columns = [("bias", Arc::new(maps.finish()) as ArrayRef), ("id", Arc::new(ids))];
        let rows = Column::of_rows(RecordBatch::try_from_iter(columns).unwrap()).unwrap();
        let expected = r#"{"bias":{"7":0.5,"-1":null},"id":"00010203-0405-0607-0809-0a0b0c0d0e0f"}"#;
        assert_eq!(rows.rows().next().unwrap().json().raw(), Some(expected));
    }
}
