//! The column `credentials`, with which a rule can drop the sessions that masking would change.

use polars::prelude::*;
use rayon::prelude::*;

use super::{ColumnProvider, Materials, Provided};
use crate::analysis::columns::roll_up::family_count;
use crate::analysis::frame::{columns, is_known};
use crate::analysis::needs::Kept;
use crate::analysis::{Needs, Population};
use crate::error::Result;
use crate::masking::credentials;
use crate::model::vocabulary::STATE;
use crate::model::{ColumnType, Fact};

const NAME: &str = "credentials";

pub struct Credentials;

impl ColumnProvider for Credentials {
    fn columns(&self) -> Vec<Provided> {
        let meaning = "The credentials that masking finds in its messages, calls and results";
        vec![Provided { name: NAME.into(), kind: ColumnType::Integer, meaning, fact: Some(Fact::Conversation) }]
    }

    fn needs(&self) -> Needs {
        Needs::columns(["messages", "housekeeping"]).and(Needs::events(Kept::WithoutPayloads))
    }

    fn add_to(&self, population: &mut Population, from: &Materials) -> Result<Vec<String>> {
        let counted = (from.events)()?
            .select([col("source"), col("session_id"), found_in_text().alias(NAME)])
            .group_by(columns(["source", "session_id"]))
            .agg([col(NAME).sum()])
            .collect_with_engine(Engine::Streaming)?
            .unwrap_single();
        let counts = population.look_up(NAME, counted.lazy())?;
        let value = when(is_known("messages")).then(col(NAME).fill_null(lit(0))).otherwise(lit(NULL)).alias(NAME);
        let values = population.members.select(["messages"])?.hstack(&[counts])?.lazy().select([value]).collect()?;
        population.add_column(values.column(NAME)?.clone(), family_count(NAME)).map(|()| Vec::new())
    }

    fn evidence(&self) -> Result<Option<Expr>> {
        Ok(Some(found_in_text().gt(lit(0))))
    }
}

/// For each event, the credentials in what was said.
fn found_in_text() -> Expr {
    let count = |texts: Column| {
        let each: Vec<Option<&str>> = texts.str()?.iter().collect();
        let counts: Vec<i64> =
            each.par_iter().map(|text| text.map_or(0, |it| credentials::find(it).len() as i64)).collect();
        Ok(Column::new(texts.name().clone(), counts))
    };
    let is_spoken = col("event_type").neq(lit(STATE));
    let text = when(is_spoken).then(col("text")).otherwise(lit(NULL));
    text.map(count, |_, field| Ok(Field::new(field.name().clone(), DataType::Int64)))
}
