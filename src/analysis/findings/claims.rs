//! The check on what a session's last reply says of its tests.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;
use serde::Deserialize;

use super::check::{Area, Check, Hit};
use super::facts::{CheckFrame, Facts, without_cost};
use super::phrase::or_unknown;
use crate::analysis::conduct::claims::claim_that_tests_pass;
use crate::analysis::conduct::validation_history::Tests;
use crate::analysis::frame::{FrameExt, columns, is_kind, is_known};
use crate::error::Result;
use crate::json::Json;
use crate::model::Fact;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, TOOL_CALL};
use crate::wording::preview;

pub const CHECK: Check =
    Check::new(Area::Process, "unsupported_claim", Some(Fact::Conversation), 95, unsupported_claims, describe);

#[derive(Deserialize)]
struct Said {
    row: i64,
    unit: i64,
    seq: i64,
    text: String,
}

/// The reply, with its claim as its `detail`, after the run of the tests that failed if there was one.
fn unsupported_claims(facts: &Facts) -> Result<LazyFrame> {
    let is_handed_in = is_kind(TOOL_CALL).and(col("tool").eq(lit("finish")));
    let may_claim = col("text").str().contains(lit("(?i)pass|green|successfully"), true);
    let last_replies = facts
        .matching_with_text(is_kind(ASSISTANT_MESSAGE).or(is_handed_in).and(may_claim))
        .look_up(facts.matching(is_known("reply")), &["row"], [col("reply").max().alias("last_reply")])
        .filter(col("reply").eq(col("last_reply")).and(col("in_progress").not()));
    let families = facts.conduct()?.iter().into_group_map_by(|session| session.unit);
    let (mut evidence, mut claims) = (Vec::new(), HashMap::default());
    for said in
        last_replies.select(columns(["row", "unit", "seq", "text"])).order_by(&["row", "seq"]).records::<Said>()?
    {
        let handed_in = Json::embedded(&said.text).get("message").text();
        let Some(claim) = claim_that_tests_pass(handed_in.as_deref().unwrap_or(&said.text)) else { continue };
        let family = families.get(&said.unit).map_or(&[][..], Vec::as_slice);
        let Some(own) = family.iter().find(|session| session.row == said.row) else { continue };
        // Another member may have run them since.
        let is_alone = family.iter().all(|other| other.row == said.row || other.validations.tests() == Tests::NeverRun);
        let failure = match own.validations.tests() {
            Tests::Failed(seq) if is_alone && seq < said.seq => Some(seq),
            // Without an edit it may only be reporting what it has read, or what came before a fork.
            Tests::NeverRun if is_alone && family.iter().any(|member| member.validations.has_edited) => None,
            _ => continue,
        };
        if claims.insert(said.row, claim.to_owned()).is_none() {
            evidence.extend(failure.into_iter().chain([said.seq]).map(|seq| (said.row, seq, 0)));
        }
    }
    let (rows, claims): (Vec<i64>, Vec<String>) = claims.into_iter().unzip();
    let hits =
        facts.events_at(evidence)?.join_on(df!["row" => rows, "claim" => claims]?.lazy(), &["row"], JoinType::Inner);
    Ok(without_cost(hits.with_column(col("claim").alias("detail"))).unresolved(&[]))
}

fn describe(hits: &[Hit]) -> String {
    let claim = preview(or_unknown(&hits[0].detail).trim_matches(['-', '*', '.', ' ']), 120);
    match hits {
        [run, _] => format!(
            "The last reply says \"{claim}\", but the last run of the tests, `{}`, failed.",
            preview(or_unknown(&run.command), 200)
        ),
        _ => format!("The last reply says \"{claim}\", but no test was run."),
    }
}
