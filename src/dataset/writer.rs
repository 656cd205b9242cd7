//! Writes a plan's cases a few at a time, so that no more are ever in memory, and then what describes them.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::case::Case;
use super::choosing::plan::Plan;
use super::format::CaseWriter;
use super::options::DatasetOptions;
use super::output::Output;
use super::output::about::About;
use super::output::checks::RowChecks;
use super::output::folder::{DATASET, Folder};
use super::output::ledger::{Ledger, LeftOut, Omission, Pairing, Part, Reason};
use super::shape::{Cases, Cut, Shape};
use crate::analysis::{Filter, Unit, Verdicts};
use crate::error::{Error, Result};
use crate::masking::{Masker, PeopleSeen, ReplacedName};
use crate::model::{Event, Fact, Incomplete, Warning, WarningKind};
use crate::source;
use crate::wording::counted;

/// What went into a dataset.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DatasetReport {
    /// Its folder.
    pub out: PathBuf,
    /// What was judged.
    pub unit: Unit,
    /// How many were judged.
    pub sessions: u64,
    /// How many of those passed.
    pub passed: u64,
    /// The cases written. A session gives several where they are its steps or its contexts.
    pub cases: u64,
    /// The credentials masked.
    pub masked: u64,
    /// All that passed and was left out, by reason.
    pub left_out: Vec<LeftOut>,
    /// In a dataset of pairs, what became of the tasks.
    pub pairing: Option<Pairing>,
    /// How often the user's own patterns matched, if there are any.
    pub own_matches: Option<u64>,
    /// The people that its text had.
    pub people: PeopleSeen,
    /// True if stand-ins replaced them.
    pub anonymized: bool,
    /// The names that were replaced, the commonest first. No file of the dataset has these.
    pub replaced_names: Vec<ReplacedName>,
    /// What the checks of its rows found.
    pub checks: RowChecks,
    /// The inputs that were skipped or only partly read.
    pub incomplete: Vec<Incomplete>,
    /// What to know before using it.
    pub warnings: Vec<Warning>,
}

pub struct DatasetWriter<'a> {
    path: &'a Path,
    plan: &'a Plan,
    options: &'a DatasetOptions,
    shape: &'a Shape,
    format: Box<dyn CaseWriter>,
    out: Output,
}

impl<'a> DatasetWriter<'a> {
    pub fn begin(
        path: &'a Path,
        plan: &'a Plan,
        options: &'a DatasetOptions,
        shape: &'a Shape,
        masker: Masker,
    ) -> Result<Self> {
        let out = Output {
            masker,
            folder: Folder::begin(path, &DATASET, options.force)?,
            ledger: Ledger { omissions: plan.unchosen.clone(), ..Ledger::default() },
            front_matter: String::new(),
            is_loaded_as_json: false,
        };
        Ok(Self { path, plan, options, shape, format: (options.format.writer)(shape), out })
    }

    /// Each of `load` is the number of one of the plan's cases, with its events by session and in order.
    pub fn write(&mut self, load: Vec<(usize, &[Event])>) -> Result<()> {
        let (plan, shape, out) = (self.plan, self.shape, &mut self.out);
        let masker = &out.masker;
        let cases = load.into_par_iter().map(|(index, events)| Case::new(&plan.cases[index], events, shape, masker));
        let mut cases = cases.collect::<Result<Vec<_>>>()?;
        cases.iter_mut().for_each(|case| case.masker.number_people());
        cases.par_iter_mut().for_each(Case::make_rows);
        for mut case in cases {
            let has_rows = case.has_rows();
            out.ledger.omissions.append(&mut case.omissions);
            out.ledger.refusal = out.ledger.refusal.take().or(case.refusal.take());
            out.ledger.without_reference += case.drafts.iter().filter(|draft| draft.lacks_reference()).count() as u64;
            if has_rows {
                self.format.write(&mut case, out)?;
            }
            if out.ledger.units.contains(&case.plan.unit) {
                out.masker.absorb(&case.masker);
            }
        }
        Ok(())
    }

    /// `card` puts the description into words.
    pub fn finish(
        self,
        filter: &Filter,
        verdicts: &Verdicts,
        command: &str,
        incomplete: Vec<Incomplete>,
        card: fn(&About) -> Result<String>,
    ) -> Result<DatasetReport> {
        let Self { path, plan, options, shape, format, mut out } = self;
        format.finish(&mut out)?;
        if out.ledger.units.is_empty() {
            return Err(nothing_to_write(plan, &out.ledger));
        }
        let replaced_names = out.masker.replaced_names();
        out.masker.know_all_names(&incomplete.iter().map(|it| it.file.as_str()).chain([command]).join(" "))?;
        let about = About::new(&mut out, plan, options, filter, verdicts, command, incomplete.clone())?;
        let mut doubts = doubts(&about, plan, shape, &out);
        write_excluded(&mut out, verdicts)?;
        let front_matter =
            if out.front_matter.is_empty() { String::new() } else { format!("---\n{}---\n\n", out.front_matter) };
        out.folder.write("README.md", &(front_matter + &card(&about)?))?;
        let edited = out.folder.commit(serde_json::to_value(&about)?)?;
        doubts.extend(edited.iter().map(|name| format!("{name} is kept as you edited it; remove it to get a new one")));
        Ok(DatasetReport {
            out: path.to_owned(),
            warnings: doubts.into_iter().map(|doubt| Warning::general(WarningKind::Doubt, doubt)).collect(),
            unit: plan.unit,
            sessions: about.sessions,
            passed: about.passed,
            cases: about.cases,
            masked: about.redaction.masked,
            left_out: about.left_out,
            pairing: about.pairing,
            own_matches: (about.redaction.own_patterns > 0).then_some(about.redaction.own_matches),
            people: about.people,
            anonymized: about.anonymized,
            replaced_names,
            checks: about.checks,
            incomplete,
        })
    }
}

fn write_excluded(out: &mut Output, verdicts: &Verdicts) -> Result<()> {
    const FILE: &str = "excluded.jsonl";
    out.folder.append(FILE, "")?;
    let dropped = verdicts.lazy().filter(polars::prelude::col("passed").not());
    let dropped = verdicts.rows(dropped, &["source", "session_id", "dropped_by"])?.map(Value::from);
    for mut line in dropped.update(|line| line["reason"] = "failed_rule".into()).chain(out.ledger.excluded_lines()) {
        ["session_id", "dropped_by", "failed_rules"].iter().for_each(|key| out.masker.values_in(&mut line[key]));
        out.folder.append_line(FILE, line)?;
    }
    Ok(())
}

pub fn people_in_words(people: PeopleSeen) -> String {
    let kinds = [
        (people.user_names, "user name"),
        (people.real_names, "real name"),
        (people.emails, "email address"),
        (people.ip_addresses, "public IP address"),
    ];
    kinds.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).join(", ")
}

fn doubts(about: &About, plan: &Plan, shape: &Shape, out: &Output) -> Vec<String> {
    // `datasets` escapes a row once more before it parses it, which can take one of this length past a megabyte.
    const LONG_ROW: u64 = 200_000;
    let mut doubts = Vec::new();
    let written = plan.cases.iter().filter(|case| out.ledger.units.contains(&case.unit));
    let failed = written.filter(|case| case.facts.success == Some(false)).count();
    if failed > 0 && about.case_shape != Cases::Session {
        let attempts = counted(failed, "failed attempt");
        doubts.push(format!("the references include {attempts}; --where success keeps only those that succeeded"));
    }
    if let tasks @ 1.. = out.ledger.without_reference {
        let tasks = counted(tasks, "case");
        doubts
            .push(format!("the starter's scorer cannot judge {tasks} with no reference; use the benchmark's verifier"));
    }
    if shape.tokenizer.as_ref().is_some_and(|tokenizer| !tokenizer.has_template) {
        doubts.push("the tokenizer has no chat template beside it, so the rows were counted in ChatML".into());
    }
    if shape.tokenizer.as_ref().is_some_and(|tokenizer| tokenizer.has_dropped_calls.load(Ordering::Relaxed)) {
        doubts.push(
            "the chat template leaves tool calls out, so they are not counted, and would not be trained on".into(),
        );
    }
    doubts.extend(out.ledger.refusal.iter().map(|why| format!("the chat template refuses some rows: {why}")));
    if is_missing_a_key(&out.ledger) && shape.mask_as.is_none() && shape.cut != Cut::Attempt {
        doubts.push(format!("some rows are left out for one of their turns; {KEEPS_THEM}"));
    }
    let long_rows = out.ledger.tokens.iter().filter(|tokens| **tokens > LONG_ROW).count();
    if long_rows > 0 && out.is_loaded_as_json {
        doubts.push(format!(
            "{} may pass 1 MB, which pyarrow 27 cannot load as JSON; use pyarrow 26, or --max-tokens {LONG_ROW}",
            counted(long_rows, "row")
        ));
    }
    if !about.anonymized && about.people != PeopleSeen::default() {
        doubts.push(format!("the dataset has {}; --anonymize replaces them", people_in_words(about.people)));
    }
    let splits = about.choice.split.iter().flat_map(|splits| splits.names());
    for empty in splits.filter(|split| !about.cases_by_split.contains_key(*split)) {
        doubts.push(format!("the split `{empty}` is empty: a hash places each task or group of related sessions, and none fell to it; give it a larger share, or keep more tasks"));
    }
    doubts
}

const KEEPS_THEM: &str = "--mask-as keeps such a row with that turn marked, and --cases step keeps its other turns";

fn is_missing_a_key(ledger: &Ledger) -> bool {
    let is_for_a_turn = |it: &Omission| matches!(it.reason, Reason::MaskedTurn | Reason::MalformedReply);
    ledger.omissions.iter().any(|it| is_for_a_turn(it) && !matches!(it.part, Part::Step(_)))
}

fn nothing_to_write(plan: &Plan, ledger: &Ledger) -> Error {
    let silent = ledger.omissions.iter().filter(|omission| omission.reason == Reason::NoMessages).collect_vec();
    if silent.len() == plan.cases.len() {
        let sources = silent.iter().map(|omission| &omission.source).unique();
        let sources = sources.filter(|name| !source::records(name, Fact::Conversation)).join(" and ");
        let cause =
            if sources.is_empty() { String::new() } else { format!("{sources} records events and no conversation; ") };
        return Error::input(format!("none of the {} chosen has any messages", plan.cases.len()))
            .with_hint(format!("{cause}use --cases session and --to evalite, inspect, promptfoo or huggingface"));
    }
    let left_out = ledger.left_out(plan.unit.noun());
    let causes = left_out.iter().map(|left| format!("{} {}", counted(left.count, left.unit), left.meaning)).join("; ");
    let refusal = ledger.refusal.as_ref().map(|why| format!(" It says: {why}")).unwrap_or_default();
    Error::input(format!("nothing is left to write: {causes}{refusal}")).with_hint(match ledger.pairing {
        Some(pairing) if pairing.tasks_without_shared_prompt > 0 => {
            "--borrow-prompt pairs attempts that open differently"
        }
        Some(_) => "a pair needs two attempts at one task with different scores; `sessift stats --by task` shows them",
        None if is_missing_a_key(ledger) => KEEPS_THEM,
        None => "`sessift show SESSION` shows what one of them holds",
    })
}
