//! The `attr_*` columns, which differ from corpus to corpus: one for each attribute that its sessions have.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use polars::prelude::*;

use super::added::ATTRIBUTE;
use super::origins::AllOrigins;
use crate::analysis::frame::{FrameExt, columns, is_known};
use crate::error::Result;
use crate::model::Scalar;

/// A corpus whose rows each have keys of their own would otherwise have as many columns as rows.
const MOST_ATTRIBUTES: usize = 500;

/// A column for each of the commonest attributes, in order of name.
pub fn build(sessions: AllOrigins) -> Vec<Column> {
    let mut by_name: BTreeMap<&str, Vec<(usize, &Scalar)>> = BTreeMap::new();
    for (row, session) in sessions.iter().enumerate() {
        for (name, value) in session.detail(|details| Some(details.attributes.all())).into_iter().flatten() {
            by_name.entry(name).or_default().push((row, value));
        }
    }
    let commonest = by_name.into_iter().sorted_by_key(|(_, values)| Reverse(values.len())).take(MOST_ATTRIBUTES);
    commonest
        .sorted_by_key(|(name, _)| *name)
        .map(|(name, values)| {
            column(&format!("{ATTRIBUTE}{name}"), values.iter().map(|(_, value)| *value), &values, sessions.len())
        })
        .collect()
}

/// A column with these values in these rows. Its type is the narrowest that holds `possible`.
pub fn column<'a>(
    name: &str,
    possible: impl Iterator<Item = &'a Scalar> + Clone,
    values: &[(usize, &Scalar)],
    rows: usize,
) -> Column {
    let (name, mut cells) = (name.into(), vec![None; rows]);
    values.iter().for_each(|(row, value)| cells[*row] = Some(*value));
    let cells = cells.into_iter();
    if possible.clone().all(|value| value.as_bool().is_some()) {
        BooleanChunked::from_iter_options(name, cells.map(|cell| cell?.as_bool())).into_column()
    } else if possible.clone().all(|value| value.as_i64().is_some()) {
        Int64Chunked::from_iter_options(name, cells.map(|cell| cell?.as_i64())).into_column()
    } else if possible.clone().all(|value| value.as_f64().is_some()) {
        Float64Chunked::from_iter_options(name, cells.map(|cell| cell?.as_f64())).into_column()
    } else {
        StringChunked::from_iter_options(name, cells.map(|cell| cell.map(Scalar::to_text))).into_column()
    }
}

fn names_in(sessions: &DataFrame) -> impl Iterator<Item = &str> + Clone {
    sessions.columns().iter().map(|column| column.name().as_str()).filter(|name| name.starts_with(ATTRIBUTE))
}

/// The table `attributes`: a row for each session and attribute, with its value as text.
pub fn table(sessions: &DataFrame) -> Result<LazyFrame> {
    let rows = |name: &str, value: Expr| {
        let described = [lit(name).alias("name"), value.cast(DataType::String).alias("value")];
        let keys = columns(["source", "session_id"]);
        sessions
            .clone()
            .lazy()
            .with_columns(described)
            .select([keys, columns(["name", "value"])].concat())
            .filter(is_known("value"))
    };
    let of_each = names_in(sessions).map(|name| rows(&name[ATTRIBUTE.len()..], col(name)));
    let frames = of_each.chain([rows("", lit(NULL))]).collect_vec();
    Ok(concat(frames, UnionArgs::default())?.order_by(&["source", "session_id", "name"]))
}
