//! An Arrow array, taken apart once so that its cells can be read without looking at types again.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Float64Type};
use arrow::json::writer::make_encoder;

use super::Value;
use super::encoding::{holds_json, json_options};
use crate::error::Result;
use crate::json::Json;

pub struct Column {
    field: FieldRef,
    name: Box<str>,
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    shape: Shape,
    /// Every cell's JSON, and where each one ends.
    json: OnceCell<(String, Vec<usize>)>,
}

/// A tag of its own is quicker to read than one that is folded into a variant's fields.
#[repr(u8)]
enum Shape {
    Text(StringViewArray),
    Float(ScalarBuffer<f64>),
    List(OffsetBuffer<i32>, Box<Column>),
    Struct(Vec<Column>),
    /// Other numbers, times, maps and the rest, which are read as their JSON.
    Other,
}

impl Column {
    /// A column whose cells are the rows of `batch`. It fails for a type that JSON cannot hold.
    pub fn of_rows(batch: RecordBatch) -> Result<Self> {
        let rows = StructArray::from(batch);
        Self::new(&Arc::new(Field::new("row", rows.data_type().clone(), false)), &(Arc::new(rows) as ArrayRef))
    }

    fn new(field: &FieldRef, array: &ArrayRef) -> Result<Self> {
        let shape = match array.data_type() {
            DataType::Utf8View if !holds_json(field) => Shape::Text(array.as_string_view().clone()),
            DataType::Float64 => Shape::Float(array.as_primitive::<Float64Type>().values().clone()),
            DataType::List(item) => {
                let list = array.as_list::<i32>();
                Shape::List(list.offsets().clone(), Self::new(item, list.values())?.into())
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Shape::Struct(members.map(|(field, array)| Self::new(field, array)).collect::<Result<_>>()?)
            }
            _ => make_encoder(field, array, &json_options()).map(|_| Shape::Other)?,
        };
        Ok(Self {
            field: field.clone(),
            name: field.name().as_str().into(),
            array: array.clone(),
            nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0),
            shape,
            json: OnceCell::new(),
        })
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn rows(&self) -> impl Iterator<Item = Value<'_>> {
        (0..self.array.len()).map(|row| self.value(row))
    }

    #[inline(always)]
    pub fn value(&self, row: usize) -> Value<'_> {
        match &self.shape {
            _ if self.is_null(row) => Value::Null,
            Shape::Text(texts) => Value::Text(texts.value(row)),
            Shape::List(..) | Shape::Struct(_) => Value::Nested(self, row),
            Shape::Float(_) | Shape::Other => self.scalar(row),
        }
    }

    fn scalar(&self, row: usize) -> Value<'_> {
        if self.float(row).is_some() { Value::Float(self, row) } else { self.json(row).into() }
    }

    pub(super) fn float(&self, row: usize) -> Option<f64> {
        let Shape::Float(numbers) = &self.shape else { return None };
        Some(numbers[row]).filter(|number| number.is_finite())
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// The column of its items, and which of them are this row's.
    #[inline]
    pub(super) fn items(&self, row: usize) -> Option<(&Self, Range<usize>)> {
        let Shape::List(offsets, items) = &self.shape else { return None };
        Some((items, offsets[row] as usize..offsets[row + 1] as usize))
    }

    #[inline]
    pub fn members(&self) -> Option<&[Self]> {
        if let Shape::Struct(members) = &self.shape { Some(members) } else { None }
    }

    #[inline]
    pub(super) fn fields(&self) -> Option<&Fields> {
        if let DataType::Struct(fields) = self.field.data_type() { Some(fields) } else { None }
    }

    pub(super) fn json(&self, row: usize) -> Json<'_> {
        let (text, ends) = self.json.get_or_init(|| self.write_json());
        Json::trusted(&text[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]])
    }

    fn write_json(&self) -> (String, Vec<usize>) {
        let (options, mut bytes) = (json_options(), Vec::new());
        let mut encoder = make_encoder(&self.field, &self.array, &options).expect("`new` has tried each leaf's type");
        let write = |row: usize| {
            if !self.is_null(row) {
                encoder.encode(row, &mut bytes);
            }
            bytes.len()
        };
        let ends = (0..self.array.len()).map(write).collect();
        (String::from_utf8(bytes).expect("JSON is UTF-8"), ends)
    }
}
