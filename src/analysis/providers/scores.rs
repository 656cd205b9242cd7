//! The five scores of a coordinator's discipline, exactly as its own eval computes them: uncapped, from raw counts.

use polars::prelude::*;

use super::{ColumnProvider, Materials, Provided};
use crate::analysis::frame::{FrameExt, is_kind, is_positive, is_zero};
use crate::analysis::needs::Kept;
use crate::analysis::{Needs, Population, Unit};
use crate::error::Result;
use crate::model::vocabulary::{DECOMPOSITION_COMPLETE, Kind, WORKER_SPAWNED};
use crate::model::{ColumnType, Fact};

pub const SCORES: [&str; 5] = ["score_violations", "score_spawn", "score_review", "score_first_spawn", "score_overall"];

/// A score is null where upstream has NaN, or the source lacks what it needs.
pub struct Scores;

impl ColumnProvider for Scores {
    fn columns(&self) -> Vec<Provided> {
        let (kind, meaning, fact) = (ColumnType::Float, "One of swarm-tools' scorers", Some(Fact::Violations));
        SCORES.map(|name| Provided { name: name.into(), kind, meaning, fact }).into()
    }

    fn needs(&self) -> Needs {
        let counts =
            ["violations", "decompositions", "worker_spawns", "subtask_successes", "subtask_failures", "reviews"];
        Needs::columns(counts).and(Needs::events(Kept::WithoutOutputs))
    }

    /// A family's scores are no roll-up of its members', so they are worked out for the units alone.
    fn add_to(&self, population: &mut Population, from: &Materials) -> Result<Vec<String>> {
        add_scores(population, (from.events)()?).map(|()| Vec::new())
    }
}

fn add_scores(population: &mut Population, events: LazyFrame) -> Result<()> {
    // "First" is file order. A family has no one file, so there it is time.
    let order: &[&str] = if population.unit == Unit::Family { &["timestamp", "session_id", "seq"] } else { &["seq"] };
    let in_order = |kind: Kind| population.own(events.clone().filter(is_kind(kind))).order_by(order);
    let first_time = |name: &str| col("timestamp").cast(DataType::Int64).first().floor_div(lit(1000)).alias(name);
    let float = |value: Expr| value.cast(DataType::Float64);
    let number = |name: &str| float(col(name));
    let is_none = |name: &str| is_zero(name).fill_null(lit(true));
    let has_no_plan = || is_none("decompositions");

    let violations = lit(1.0) - number("violations") * lit(0.2);
    let violations = when(violations.clone().lt(lit(0.0))).then(lit(0.0)).otherwise(violations);
    let spawn = when(has_no_plan())
        .then(float(is_positive("worker_spawns")))
        .when(is_none("planned"))
        .then(lit(0.0))
        .otherwise(number("worker_spawns") / number("planned"));
    let finished = || float(col("subtask_successes") + col("subtask_failures"));
    let review = when(finished().eq(lit(0.0))).then(lit(1.0)).otherwise(number("reviews") / finished());
    let wait = || float(col("first_spawn") - col("first_plan"));
    let first_spawn = when(has_no_plan().or(is_zero("worker_spawns")).or(wait().gt(lit(300_000.0))))
        .then(lit(0.0))
        .when(wait().lt(lit(60_000.0)))
        .then(lit(1.0))
        .otherwise(lit(1.0) - (wait() - lit(60_000.0)) / lit(240_000.0));
    let overall = [0.3, 0.25, 0.25, 0.2]
        .into_iter()
        .zip(SCORES)
        .map(|(weight, score)| col(score) * lit(weight))
        .reduce(|sum, term| sum + term);

    let scored = population
        .units
        .clone()
        .lazy()
        .look_up(
            in_order(DECOMPOSITION_COMPLETE),
            &["unit"],
            [first_time("first_plan"), col("subtask_count").first().alias("planned")],
        )
        .look_up(in_order(WORKER_SPAWNED), &["unit"], [first_time("first_spawn")])
        .select([
            violations.alias(SCORES[0]),
            spawn.alias(SCORES[1]),
            review.alias(SCORES[2]),
            first_spawn.alias(SCORES[3]),
        ])
        .with_columns(overall.map(|overall| overall.alias(SCORES[4])).as_slice())
        .collect()?;
    population.units.hstack_mut(scored.columns())?;
    Ok(())
}
