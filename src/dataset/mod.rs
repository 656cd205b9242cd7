//! Writes the sessions that pass as a dataset, in the shape that an eval runner loads.

mod case;
mod chat;
mod conversation;
mod evalite;
mod folder;
mod huggingface;
mod inspect;
mod plan;
mod promptfoo;
mod redact;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

pub use plan::{Choice, Plan, Splits};

use crate::analysis::{CascadeStep, Filter, Verdicts};
use crate::error::{Error, Result};
use crate::model::Event;
use case::Case;
use folder::Folder;
use redact::Redactor;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// cases.json and a .eval.ts that loads it
    Evalite,
    /// JSONL samples for Inspect AI
    Inspect,
    /// JSONL tests and a starter config
    Promptfoo,
    /// Parquet splits and a dataset card
    Huggingface,
    /// OpenAI-style chat JSONL
    Chat,
}

pub struct Options {
    pub target: Target,
    pub with_reasoning: bool,
    pub redact: bool,
    pub force: bool,
}

/// One runner's format.
trait Format {
    /// Returns false if the case has nothing that this format can hold.
    fn write(&mut self, case: &mut Case, folder: &mut Folder) -> Result<bool>;
    fn finish(self: Box<Self>, folder: &mut Folder, about: &About) -> Result<()>;
}

/// What a format may want to say about the whole dataset.
struct About<'a> {
    cases: usize,
    noun: &'static str,
    filter: &'a Filter,
    cascade: &'a [CascadeStep],
    is_redacted: bool,
}

pub struct Outcome {
    pub cases: usize,
    pub without_messages: usize,
    pub masked: u64,
}

/// Takes a plan's cases one at a time, so that only one is ever in memory.
pub struct DatasetWriter<'a> {
    plan: &'a Plan,
    options: &'a Options,
    folder: Folder,
    format: Box<dyn Format>,
    redactor: Redactor,
    written: Vec<usize>,
    skipped: Vec<usize>,
}

/// Fails if `out` cannot be written to, so that this is known before any capture is read.
pub fn check_destination(out: &Path, options: &Options) -> Result<()> {
    folder::check(out, options.force)
}

impl<'a> DatasetWriter<'a> {
    pub fn begin(out: &Path, plan: &'a Plan, options: &'a Options) -> Result<Self> {
        let format: Box<dyn Format> = match options.target {
            Target::Evalite => Box::new(evalite::Evalite::default()),
            Target::Inspect => Box::new(inspect::Inspect),
            Target::Promptfoo => Box::new(promptfoo::Promptfoo),
            Target::Huggingface => Box::new(huggingface::HuggingFace::default()),
            Target::Chat => Box::new(chat::Chat),
        };
        let (folder, redactor) = (Folder::begin(out, options.force)?, Redactor::new(options.redact));
        Ok(Self { plan, options, folder, format, redactor, written: Vec::new(), skipped: Vec::new() })
    }

    /// `events` are those of the plan's case number `index`, by session and in order.
    pub fn write(&mut self, index: usize, events: &[Event]) -> Result<()> {
        let mut case = Case::new(&self.plan.cases[index], events, &mut self.redactor, self.options.with_reasoning);
        let is_written = self.format.write(&mut case, &mut self.folder)?;
        if is_written { &mut self.written } else { &mut self.skipped }.push(index);
        Ok(())
    }

    pub fn finish(self, filter: &Filter, verdicts: &Verdicts) -> Result<Outcome> {
        let Self { plan, options, mut folder, format, redactor, written, skipped } = self;
        if written.is_empty() {
            return Err(Error::input(format!("none of the {} chosen has any messages", skipped.len())).with_hint(
                "swarm-tools records events and no conversation; use --to evalite, inspect, promptfoo or huggingface",
            ));
        }
        let cascade = verdicts.cascade()?;
        let about = About {
            cases: written.len(),
            noun: plan.unit.noun(),
            filter,
            cascade: &cascade,
            is_redacted: options.redact,
        };
        format.finish(&mut folder, &about)?;

        folder.append("excluded.jsonl", "")?;
        let dropped = verdicts.lazy().filter(polars::prelude::col("passed").not());
        for row in verdicts.rows(dropped, &["source", "session_id", "dropped_by"])? {
            folder.append_line("excluded.jsonl", &row.into())?;
        }
        let ids =
            |indexes: &[usize]| indexes.iter().map(|index| plan.cases[*index].session_id.as_str()).collect::<Vec<_>>();
        let mut splits: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for case in written.iter().map(|index| &plan.cases[*index]) {
            case.split.iter().for_each(|split| splits.entry(split).or_default().push(&case.session_id));
        }
        folder.commit(json!({
            "schema_version": 1,
            "version": env!("CARGO_PKG_VERSION"),
            "to": options.target,
            "unit": plan.unit,
            "filter": filter.to_json(),
            "infer_reviews": plan.infer_reviews,
            "sessions": verdicts.judged.height(),
            "passed": verdicts.passed()?,
            "cascade": cascade,
            "choice": plan.choice,
            "cases": written.len(),
            "session_ids": ids(&written),
            "splits": splits,
            "without_messages": skipped.len(),
            "without_messages_ids": ids(&skipped),
            "reasoning": options.with_reasoning,
            "redaction": {"enabled": options.redact, "masked": redactor.total(), "by_kind": redactor.counts},
        }))?;
        Ok(Outcome { cases: written.len(), without_messages: skipped.len(), masked: redactor.total() })
    }
}
