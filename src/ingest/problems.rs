//! Reads the `problems` table, which captures and their archive have alike, for what a result lacks.

use itertools::{Itertools, izip};
use polars::prelude::DataFrame;

use crate::error::Result;
use crate::model::vocabulary::problem;
use crate::model::{Incomplete, Locator, PartialSet, Problem, Summary};
use crate::wording::{counted, grouped};

/// The table's rows, without their text. They are in the order of their files.
pub fn listed(table: &DataFrame) -> Result<Vec<Problem>> {
    if table.height() == 0 {
        return Ok(Vec::new());
    }
    let texts = |name| -> Result<_> { Ok(table.column(name)?.str()?.iter().map(|text| text.map(str::to_owned))) };
    let (lines, malformed) = (table.column("line")?.i64()?.iter(), table.column("malformed")?.bool()?.iter());
    let locators = izip!(texts("file")?, lines, texts("table_name")?, texts("record_key")?).map(
        |(file, line, table_name, record_key)| {
            let mut locator = Locator::default();
            (locator.file, locator.line) = (file.unwrap_or_default(), line);
            (locator.table_name, locator.record_key) = (table_name, record_key);
            locator
        },
    );
    let rows = izip!(locators, texts("kind")?, texts("message")?, malformed);
    let problems = rows.map(|(locator, kind, message, malformed)| Problem {
        locator,
        kind: kind.unwrap_or_default().into(),
        message: message.unwrap_or_default(),
        text: None,
        malformed: malformed == Some(true),
    });
    Ok(problems.collect())
}

/// An entry for each set of shards and each file that was skipped or only partly read.
pub fn incomplete(summary: &Summary, problems: &[Problem]) -> Vec<Incomplete> {
    let is_loss =
        |problem: &Problem| problem.malformed || problem.kind == problem::SKIPPED_FILE || fault_of(problem).is_some();
    let losses = problems.iter().filter(|problem| is_loss(problem)).collect_vec();
    let files = losses.chunk_by(|a, b| a.locator.file == b.locator.file).map(of_file);
    summary.partial_sets.iter().map(of_set).chain(files).collect()
}

pub fn of_set(set: &PartialSet) -> Incomplete {
    let others = if set.is_chosen { "were not named" } else { "are missing" };
    let reason = format!("this is {} of {}; the others {others}", grouped(set.read), counted(set.total, "shard"));
    Incomplete::new(&set.files, reason, (!set.is_chosen).then_some("incomplete shard set"))
}

fn of_file(losses: &[&Problem]) -> Incomplete {
    let first = &losses[0];
    let line = first.locator.line.map(|line| format!("line {line}: ")).unwrap_or_default();
    let others = (losses.len() > 1).then(|| format!(" (and {})", counted(losses.len() - 1, "more problem")));
    let reason = format!("{line}{}{}", first.message, others.unwrap_or_default());
    Incomplete::new(&first.locator.file, reason, losses.iter().copied().find_map(fault_of))
}

fn fault_of(problem: &Problem) -> Option<&'static str> {
    match &*problem.kind {
        problem::UNREADABLE_FILE | problem::LFS_POINTER => Some("unreadable file"),
        problem::MISSING_FILE => Some("missing file"),
        problem::BAD_REPORT => Some("lost score"),
        _ => None,
    }
}
