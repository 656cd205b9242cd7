//! Checks on the shell commands that a session ran.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;

use super::check::{Area, Check, Hit};
use super::facts::{CheckFrame, Facts, without_cost};
use super::phrase::{costing, or_unknown, who};
use crate::analysis::conduct::risks::Risk;
use crate::analysis::frame::FrameExt;
use crate::error::Result;
use crate::model::Fact;
use crate::paths::last_part;
use crate::wording::{counted, preview};

/// The `status` of a failed validation that no other followed.
const LAST: &str = "last";
/// The `status` of the runs of a command that all printed the same.
const SAME: &str = "same";

pub const CHECKS: &[Check] = &[
    Check::new(Area::Process, "repeated_command", Some(Fact::Conversation), 15, repeated_commands, |hits| {
        let repeats = costing(hits, "the repeats taking");
        let result = if hits[0].status.as_deref() == Some(SAME) { "the same result and " } else { "" };
        format!("`{}` ran {} with {result}no edit between{repeats}.", command(&hits[0]), counted(hits.len(), "time"))
    }),
    Check::new(Area::Process, "repeated_failure", Some(Fact::Conversation), 65, repeated_failures, |hits| {
        let last = &hits[hits.len() - 1];
        let what = if last.command.is_some() {
            format!("`{}`", preview(or_unknown(&last.command), 120))
        } else {
            or_unknown(&last.tool).into()
        };
        let error = or_unknown(&last.detail).trim_end_matches('.');
        format!(
            "One error came {}{}, last from {what}: \"{error}\".",
            counted(hits.len(), "time"),
            costing(hits, "costing")
        )
    }),
    Check::new(Area::Process, "risky_command", Some(Fact::Conversation), 88, risky_commands, |hits| {
        let effect = or_unknown(&hits[0].detail);
        let again = if hits.len() > 1 {
            format!(", as did {}", counted(hits.len() - 1, "later command"))
        } else {
            String::new()
        };
        format!("{effect}{again}.")
    }),
    Check::new(Area::Process, "validation_failed", Some(Fact::Conversation), 82, failed_validation, |hits| {
        let hit = &hits[0];
        let how = match hit.exit_code {
            Some(0) => ", as its output says".into(),
            Some(code) => format!(" with exit code {code}"),
            None => String::new(),
        };
        if hit.status.as_deref() == Some(LAST) {
            format!("The last validation in {}, `{}`, failed{how}.", who(hit), command(hit))
        } else {
            let place = hit.directory.as_ref().map(|folder| format!(" from {folder}")).unwrap_or_default();
            format!(
                "In {}, `{}`{place} failed{how}, and later validations checked only something else.",
                who(hit),
                command(hit)
            )
        }
    }),
    Check::new(Area::Process, "validation_stale", Some(Fact::Conversation), 48, stale_validation, |hits| {
        let files = hits[1..].iter().flat_map(|edit| or_unknown(&edit.paths).lines()).map(last_part).unique();
        let edits = format!("{} ({})", counted(hits.len() - 1, "edit"), preview(&files.format(", ").to_string(), 120));
        format!("The last validation in {}, `{}`, was followed by {edits}.", who(&hits[0]), command(&hits[0]))
    }),
];

fn command(hit: &Hit) -> String {
    preview(or_unknown(&hit.command), 500)
}

/// Each run's `group` is the `seq` of the first.
fn repeated_commands(facts: &Facts) -> Result<LazyFrame> {
    let (mut identical, mut of_suites) = (Vec::new(), Vec::new());
    for session in facts.conduct()? {
        for runs in session.repeats.found() {
            let found = if runs.have_same_output { &mut identical } else { &mut of_suites };
            found.extend(runs.seqs.iter().map(|seq| (session.row, *seq, runs.seqs[0])));
        }
    }
    let runs = [facts.events_at(identical)?.with_column(lit(SAME).alias("status")), facts.events_at(of_suites)?];
    let cost = when(col("seq").gt(col("group"))).then(col("duration_ms")).otherwise(lit(NULL));
    Ok(concat(runs, UnionArgs::default())?.with_column(cost.alias("duration_ms")).unresolved(&["group"]))
}

/// Each failure's `group` is the `seq` of the first, and is negative if the streak was recovered from.
fn repeated_failures(facts: &Facts) -> Result<LazyFrame> {
    let failures = facts.conduct()?.iter().flat_map(|session| {
        session.recurrences.found().flat_map(move |streak| {
            let group = if streak.is_recovered { -1 - streak.seqs[0] } else { streak.seqs[0] };
            streak.seqs.iter().map(move |seq| (session.row, *seq, group))
        })
    });
    let failures = facts.events_at(failures)?.with_column(col("error_signature").alias("detail"));
    Ok(failures.findings(&["group"], col("group").lt(lit(0))))
}

/// Each command's `group` is the number of its risk, and its `detail` says what it did.
fn risky_commands(facts: &Facts) -> Result<LazyFrame> {
    let found = facts.conduct()?.iter().flat_map(|it| it.risks.found.iter().map(|found| (it.row, found)));
    let found = found.unique_by(|(row, (seq, risk, _))| (*row, *seq, *risk as i64)).collect_vec();
    let effect = |risk| match risk {
        Risk::DiscardsWork => "discarded any work that was not committed",
        Risk::ForcesPush => "overwrote the remote's history",
        Risk::BypassesProtection => "bypassed the checks that protect the repository",
    };
    let places = || found.iter().map(|(row, (seq, risk, _))| (*row, *seq, *risk as i64));
    let (rows, seqs, groups): (Vec<i64>, Vec<i64>, Vec<i64>) = places().multiunzip();
    let said = found.iter().map(|(_, (_, risk, words))| format!("`{}` {}", preview(words, 200), effect(*risk)));
    let effects = df!["row" => rows, "seq" => seqs, "group" => groups, "effect" => said.collect_vec()]?.lazy();
    let commands = facts.events_at(places())?.join_on(effects, &["row", "seq", "group"], JoinType::Inner);
    Ok(without_cost(commands.with_column(col("effect").alias("detail"))).unresolved(&["group"]))
}

/// Each failure's `group` is the `seq` of the session's last validation.
fn failed_validation(facts: &Facts) -> Result<LazyFrame> {
    let failures = facts.conduct()?.iter().flat_map(|session| {
        let last = session.validations.last.as_ref().map_or(0, |last| last.seq);
        session.validations.standing_failures().iter().map(move |failure| (session.row, failure.seq, last))
    });
    let status = when(col("seq").eq(col("group"))).then(lit(LAST)).otherwise(col("status"));
    Ok(without_cost(facts.events_at(failures)?).with_column(status.alias("status")).unresolved(&["seq"]))
}

/// The validation, followed by the edits that came after it. Another session of the family may have checked those.
fn stale_validation(facts: &Facts) -> Result<LazyFrame> {
    let mut latest_in_family: HashMap<i64, Option<i64>> = HashMap::default();
    for session in facts.conduct()? {
        let latest = latest_in_family.entry(session.unit).or_default();
        *latest = session.validations.last.as_ref().and_then(|last| last.timestamp).max(*latest);
    }
    let mut evidence = Vec::new();
    for session in facts.conduct()? {
        let is_unchecked = |(_, time): &&(i64, Option<i64>)| time.is_none() || *time >= latest_in_family[&session.unit];
        let edits =
            session.validations.unchecked_edits().iter().filter(is_unchecked).map(|(seq, _)| *seq).collect_vec();
        let last = session.validations.last.as_ref().filter(|_| !edits.is_empty());
        evidence.extend(last.map(|last| last.seq).into_iter().chain(edits).map(|seq| (session.row, seq, 0)));
    }
    Ok(without_cost(facts.events_at(evidence)?.filter(col("in_progress").not())).unresolved(&[]))
}
