//! Finds the rows in one JSON value, in each shape that pandas and scripts write a table.

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::model::column_name;

/// The column that holds a row's key in its object, or a row that is a bare value.
pub const KEY: &str = "";

type Cells = Map<String, Value>;

pub fn as_row(value: Value) -> Cells {
    if let Value::Object(cells) = value { cells } else { Map::from_iter([(KEY.into(), value)]) }
}

/// `keys` are the columns that can name a row.
pub fn rows_in(value: Value, keys: &[&str]) -> Vec<Cells> {
    // `id` and `name` may be the file's own.
    let own_keys = keys.iter().copied().filter(|key| *key == keys[0] || key.ends_with("_id")).collect_vec();
    if has_key(&value, &own_keys) {
        return vec![as_row(value)];
    }
    let object = match value {
        Value::Array(rows) => return rows.into_iter().map(as_row).collect(),
        other => as_row(other),
    };
    let is_nested = |value: &Value| value.is_array() || value.is_object();
    let is_key = |name: &String| keys.contains(&column_name(name).as_str());
    if let (Some(Value::Array(names)), Some(Value::Array(rows))) = (object.get("columns"), object.get("data")) {
        let names = || names.iter().map(|name| name.as_str().unwrap_or_default().to_owned());
        return rows.iter().map(|row| names().zip(row.as_array().cloned().unwrap_or_default()).collect()).collect();
    }
    let holds_rows = |value: &Value| value.as_object().is_some_and(|rows| rows.values().all(Value::is_object));
    match object.keys().any(is_key) {
        true if object.values().all(is_nested) => by_columns(object),
        // Lists, among facts about the file.
        _ if object.values().any(Value::is_array) && !object.contains_key(keys[0]) => {
            object.into_iter().filter(|(_, value)| value.is_array()).flat_map(|(_, rows)| rows_in(rows, keys)).collect()
        }
        true => vec![object],
        false if object.len() == 1 && object.values().all(holds_rows) => {
            object.into_iter().flat_map(|(_, rows)| rows_in(rows, keys)).collect()
        }
        false => object.into_iter().map(keyed).collect(),
    }
}

/// It has one value under one of these keys, as a row does.
pub fn has_key(value: &Value, keys: &[&str]) -> bool {
    let mut cells = value.as_object().into_iter().flatten();
    cells.any(|(name, cell)| (cell.is_string() || cell.is_number()) && keys.contains(&column_name(name).as_str()))
}

fn keyed((key, value): (String, Value)) -> Cells {
    let cells = if let Value::Object(cells) = value { cells } else { Map::from_iter([("value".into(), value)]) };
    [(KEY.into(), key.into())].into_iter().chain(cells).collect()
}

/// Each column is a list, or an object by the rows' index.
fn by_columns(columns: Cells) -> Vec<Cells> {
    let mut rows = Map::new();
    for (name, column) in columns {
        let cells = match column {
            Value::Array(cells) => {
                cells.into_iter().enumerate().map(|(index, cell)| (index.to_string(), cell)).collect()
            }
            other => as_row(other),
        };
        cells.into_iter().for_each(|(index, cell)| rows.entry(index).or_insert(Value::Null)[&name] = cell);
    }
    rows.into_iter().map(|(_, row)| as_row(row)).collect()
}
