//! Describes every column that a rule can use.

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;

use super::added;
use super::column::{SessionColumn, Value};
use super::definitions::SESSION_COLUMNS;
use super::roll_up::MEMBERS;
use crate::analysis::frame::is_known;
use crate::analysis::producers::PRODUCERS;
use crate::analysis::providers::{self, ColumnProvider};
use crate::error::Result;
use crate::model::{ColumnType, Fact, Source};
use crate::polars_types::PolarsType;

/// One column of `sessions`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// `text`, `integer`, `float`, `boolean` or `time`.
    #[serde(rename = "type")]
    pub type_name: &'static str,
    /// What it holds.
    pub meaning: String,
    /// The sources that can fill it or, in a corpus, those that do.
    pub sources: Vec<String>,
}

/// True for those that a session without a conversation can have, and a source without any cannot.
fn is_of_conversations(column: &SessionColumn) -> bool {
    matches!(column.value, Value::Tokens | Value::MainModel | Value::Followed(_)) && !column.name.ends_with("active_ms")
}

fn recording(sources: &[&Source], fact: Option<Fact>) -> Vec<String> {
    let able = sources.iter().filter(|source| fact.is_none_or(|fact| source.records(fact)));
    able.map(|source| source.name.into()).collect()
}

/// The built-in columns, and those of the built-in providers.
pub fn built_in(sources: &[&Source]) -> Vec<ColumnInfo> {
    let info = |name: &str, kind: ColumnType, meaning: &str, fact| ColumnInfo {
        name: name.into(),
        type_name: kind.name(),
        meaning: meaning.into(),
        sources: recording(sources, fact),
    };
    let needs = |column: &SessionColumn| column.needs.or(is_of_conversations(column).then_some(Fact::Conversation));
    let mut columns = SESSION_COLUMNS.iter().map(|it| info(it.name, it.kind(), it.meaning, needs(it))).collect_vec();
    columns.push(info(MEMBERS, ColumnType::Integer, "The sessions in it, under `--unit family`", None));
    columns.extend(providers::built_in_columns().iter().map(|it| info(&it.name, it.kind, it.meaning, it.fact)));
    columns
}

/// Adds the columns that these units have beyond `columns`, and says of each which of their sources fill it.
///
/// The columns of a producer that was not read are left out.
pub fn as_filled(
    mut columns: Vec<ColumnInfo>,
    units: &DataFrame,
    providers: &[Arc<dyn ColumnProvider>],
) -> Result<Vec<ColumnInfo>> {
    let provided = providers.iter().flat_map(|provider| provider.columns()).collect_vec();
    for name in added::names_in(units).filter(|name| columns.iter().all(|known| known.name != *name)).collect_vec() {
        let type_name = ColumnType::of(units.column(name)?)?.name();
        let meaning = match provided.iter().find(|column| column.name == name) {
            Some(column) => column.meaning,
            None if name.starts_with(added::LABEL) => "From --labels",
            None => "A further fact of its source",
        };
        columns.push(ColumnInfo { name: name.into(), type_name, meaning: meaning.into(), sources: Vec::new() });
    }
    let read = units.column("source")?.unique()?;
    let read = read.str()?.iter().flatten().collect_vec();
    for column in &mut columns {
        if units.column(&column.name).is_err() {
            column.sources.retain(|source| read.contains(&source.as_str()));
            continue;
        }
        let filled = units.clone().lazy().filter(is_known(&column.name)).select([col("source").unique()]).collect()?;
        column.sources = filled.column("source")?.str()?.iter().flatten().sorted().map(Into::into).collect();
    }
    let unread = PRODUCERS.iter().filter(|producer| !read.contains(&producer.source));
    let of_unread = unread.flat_map(|producer| producer.columns).copied().collect_vec();
    columns.retain(|column| !of_unread.contains(&column.name.as_str()));
    Ok(columns)
}
