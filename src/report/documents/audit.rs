//! The audit as a document.

use std::slice;

use itertools::Itertools;

use super::{quality, what_if};
use crate::analysis::filter::built_in::PROFILES;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::breakdowns::{EventCount, KindCount};
use crate::analysis::{CascadeStep, Command, Rule, Unit};
use crate::report::destination::Destination;
use crate::report::wording::ANY_INPUT;
use crate::report::{Document, Table};
use crate::wording::{capitalised, counted, duration, grouped, percent, plural};

const BAR_WIDTH: u64 = 40;
const MOST_BUCKETS: usize = 24;
const MOST_ROWS: usize = 40;
const MOST_GROUPS: usize = 200;

pub fn outcome(audit: &Audit) -> String {
    outcome_of(audit.unit, audit.sessions, audit.passed, &audit.cascade)
}

pub fn outcome_of(unit: Unit, sessions: u64, passed: u64, cascade: &[CascadeStep]) -> String {
    let noun = unit.noun();
    if sessions == 0 {
        return format!("No {noun} is selected.");
    }
    let kept = format!("{} of {} ({}) pass", grouped(passed), counted(sessions, noun), percent(passed, sessions));
    match cascade.iter().rev().max_by_key(|step| step.dropped).filter(|step| step.dropped > 0) {
        Some(step) => format!("{kept}; {} drops the most ({}).", step.rule, grouped(step.dropped)),
        None => format!("{kept}."),
    }
}

pub fn document(audit: &Audit, out: &Destination) -> Document {
    let mut document = Document::new(outcome(audit));
    if audit.sessions == 0 {
        ledger(&mut document, audit, ANY_INPUT);
        return document;
    }
    quality::suggestion(&mut document, audit, ANY_INPUT);
    cascade(&mut document, audit);
    if audit.is_about_swarms {
        near_misses(&mut document, audit);
    } else {
        // The cascade has what each rule turned off would pass.
        what_if::variations(&mut document, audit.what_ifs.iter().filter(|it| it.condition.is_some()), audit.passed);
    }
    groups(&mut document, audit, out);
    quality::against(&mut document, audit, ANY_INPUT);
    quality::representation(&mut document, audit);
    if audit.is_about_swarms {
        data_sections(&mut document, audit);
        distribution(&mut document, audit);
        passing(&mut document, audit);
        other_profiles(&mut document, audit);
    }
    scores(&mut document, audit);
    diagnosis(&mut document, audit, ANY_INPUT);
    ledger(&mut document, audit, ANY_INPUT);
    document
}

/// `Sessions` or `Families`, as the title of a column of numbers.
fn units_title(audit: &Audit) -> String {
    format!(">{}", capitalised(&plural(audit.unit.noun())))
}

pub fn rule_label(rule: &Rule) -> String {
    match rule.threshold {
        Some(threshold) if rule.observes == ["events"] || rule.thinning.is_some() => {
            format!("{} {threshold}", rule.name)
        }
        _ => rule.name.clone(),
    }
}

pub fn cascade(document: &mut Document, audit: &Audit) {
    let units = units_title(audit);
    let categories = audit.categories.iter().map(|category| {
        let label = match category.category {
            "single_event" => "Single event, failing",
            "multi_event_failing" => "Several events, failing",
            "no_events" => "No events, failing",
            _ => "Passing",
        };
        [label.into(), grouped(category.sessions), percent(category.sessions, audit.sessions)]
    });
    if audit.is_about_swarms {
        document.section("Categories", Table::new(["Category", &units, ">Share"], categories));
    }
    steps(document, &audit.cascade, &audit.rules);
    if let Some(inferred) = audit.inferred_reviews {
        document.text(format!(
            "Reviews include {} inferred from the type or task of a finished worker.",
            grouped(inferred)
        ));
    }
}

pub fn steps(document: &mut Document, cascade: &[CascadeStep], rules: &[Rule]) {
    let has_tasks = cascade.iter().any(|step| step.tasks_remaining.is_some());
    let steps = cascade.iter().zip(rules).map(|(step, rule)| {
        [
            vec![rule_label(rule)],
            [step.entered, step.dropped, step.remaining, step.fails_alone, step.passed_without].map(grouped).to_vec(),
            step.tasks_remaining.map(grouped).into_iter().collect(),
        ]
        .concat()
    });
    document.section(
        "Cascade",
        Table::new(
            ["Rule", ">Entered", ">Dropped", ">Remaining", ">Total failing", ">Passed without"]
                .into_iter()
                .chain(has_tasks.then_some(">Tasks left")),
            steps,
        ),
    );
    if !rules.is_empty() {
        document
            .text("Total failing: fail this rule, whatever the others say. Passed without: pass if this rule is off.");
    }
    quality::unrecorded_drops(document, cascade);
}

fn near_misses(document: &mut Document, audit: &Audit) {
    let units = units_title(audit);
    let near_misses = audit
        .near_misses
        .iter()
        .filter(|count| count.sessions > 0)
        .map(|count| [count.rule.clone(), grouped(count.sessions)]);
    document.section("Near misses, which fail one rule and no other", Table::new(["Rule", &units], near_misses));
}

pub fn group_names(audit: &Audit, out: &Destination) -> Vec<Option<String>> {
    let column = audit.by_column.as_deref().unwrap_or_default();
    audit.groups.iter().map(|group| Some(out.group_name(column, group.group.as_ref()?))).collect()
}

pub fn groups(document: &mut Document, audit: &Audit, out: &Destination) {
    let (rules, units) = (&audit.rules, units_title(audit));
    if let Some(by) = &audit.by_column {
        let by = capitalised(by);
        let titles = [by.clone(), units]
            .into_iter()
            .chain(rules.iter().map(|rule| format!(">{}", rule.name)))
            .chain([">Passed".into(), ">Rate".into()]);
        let groups = audit.groups.iter().zip(group_names(audit, out)).take(MOST_GROUPS).map(|(group, name)| {
            let dropped = group.cascade.iter().map(|step| grouped(step.dropped));
            let start = [name.unwrap_or("(unknown)".into()), grouped(group.sessions)];
            start
                .into_iter()
                .chain(dropped)
                .chain([grouped(group.passed), percent(group.passed, group.sessions)])
                .collect_vec()
        });
        document.section(format!("Dropped by each rule, by {}", by.to_lowercase()), Table::new(titles, groups));
        note_cut(document, audit.groups.len(), MOST_GROUPS);
    }
}

fn note_cut(document: &mut Document, rows: usize, shown: usize) {
    if rows > shown {
        document.text(format!("{} more are in `--format json`.", grouped(rows - shown)));
    }
}

pub fn data_sections(document: &mut Document, audit: &Audit) {
    let rules = &audit.rules;
    let units = units_title(audit);
    let types = audit.session_types.iter().map(|kind| [kind.name.into(), grouped(kind.sessions), grouped(kind.passed)]);
    document.section("Session types", Table::new(["Type", &units, ">Passed"], types));

    let label = |kind: &KindCount| [kind.event_type.clone(), kind.subtype.clone().unwrap_or("(none)".into())];
    let kinds = audit
        .event_types
        .iter()
        .take(MOST_ROWS)
        .map(|kind| [label(kind), [kind.events, kind.sessions].map(grouped)].concat());
    document.section("Event types", Table::new(["Type", "Subtype", ">Events", &units], kinds));
    note_cut(document, audit.event_types.len(), MOST_ROWS);

    let noun = plural(audit.unit.noun());
    let singles = audit
        .single_event_sessions
        .iter()
        .take(MOST_ROWS)
        .map(|kind| [&label(kind)[..], &[grouped(kind.sessions)]].concat());
    document.section(format!("What the single-event {noun} hold"), Table::new(["Type", "Subtype", &units], singles));

    let failures =
        audit.multi_event_failures.iter().zip(rules).filter(|(count, _)| count.sessions > 0).map(|(count, rule)| {
            let unrecorded = if count.not_recorded > 0 {
                format!(" ({} not recorded)", grouped(count.not_recorded))
            } else {
                String::new()
            };
            [count.rule.clone(), format!("{}{unrecorded}", rule.shortfall), grouped(count.sessions)]
        });
    document
        .section(format!("Why the multi-event {noun} fail"), Table::new(["Dropped by", "Reason", &units], failures));
}

pub struct Bucket {
    pub events: std::ops::RangeInclusive<u64>,
    pub sessions: u64,
}

impl Bucket {
    pub fn label(&self) -> String {
        [self.events.start(), self.events.end()].into_iter().dedup().map(|events| grouped(*events)).join("-")
    }
}

/// Exact counts while they are few; otherwise exact up to 4, and then in ranges that double. A gap is one empty range.
pub fn buckets(counts: &[EventCount]) -> Vec<Bucket> {
    let range_of = |events: u64| match events.next_power_of_two() {
        top if top > 4 && counts.len() > MOST_BUCKETS => top / 2 + 1..=top,
        _ => events..=events,
    };
    let mut buckets: Vec<Bucket> = Vec::new();
    for run in counts.chunk_by(|a, b| range_of(a.events) == range_of(b.events)) {
        let events = range_of(run[0].events);
        let gap = buckets.last().map(|last| last.events.end() + 1..=events.start() - 1);
        buckets.extend(gap.filter(|gap| !gap.is_empty()).map(|events| Bucket { events, sessions: 0 }));
        buckets.push(Bucket { events, sessions: run.iter().map(|count| count.sessions).sum() });
    }
    buckets
}

fn distribution(document: &mut Document, audit: &Audit) {
    let buckets = buckets(&audit.event_counts);
    let most = buckets.iter().map(|bucket| bucket.sessions).max().unwrap_or(1);
    let rows = buckets.iter().map(|bucket| {
        [bucket.label(), grouped(bucket.sessions), "█".repeat((bucket.sessions * BAR_WIDTH).div_ceil(most) as usize)]
    });
    document
        .section(format!("Events per {}", audit.unit.noun()), Table::new([">Events", &units_title(audit), ""], rows));
}

fn passing(document: &mut Document, audit: &Audit) {
    let passing = audit.passing_sessions.iter().map(|session| {
        [
            session.session_id.clone(),
            grouped(session.events),
            grouped(session.worker_spawns),
            session.reviews.map_or("-".into(), grouped),
            session.duration_ms.map_or("-".into(), duration),
        ]
    });
    let title = format!("Passing {}", plural(audit.unit.noun()));
    document.section(title, Table::new(["#Session", ">Events", ">Spawns", ">Reviews", ">Duration"], passing));
    if audit.passed > audit.passing_sessions.len() as u64 {
        document.text(format!(
            "These are the longest {}. `sessift sessions --passed` lists all {}.",
            audit.passing_sessions.len(),
            grouped(audit.passed)
        ));
    }
}

pub fn other_profiles(document: &mut Document, audit: &Audit) {
    let profiles = audit.profiles.iter().zip(PROFILES).map(|(count, profile)| {
        [profile.name.into(), profile.description.into(), grouped(count.passed), percent(count.passed, audit.sessions)]
    });
    document.section(
        "What each built-in profile would pass",
        Table::new(["Profile", "Keeps", ">Passed", ">Share"], profiles),
    );
}

pub fn scores(document: &mut Document, audit: &Audit) {
    let number = |score: Option<f64>| score.map_or("-".into(), |score| format!("{score:.3}"));
    let scores = audit.scores.iter().map(|score| {
        [score.score.clone(), grouped(score.sessions), number(score.min), number(score.mean), number(score.max)]
    });
    document.section(
        "Scores of those that pass",
        Table::new(["Scorer", ">Known for", ">Lowest", ">Mean", ">Highest"], scores),
    );
    let constant = audit.scores.iter().filter(|score| score.constant).map(|score| &score.score).join(", ");
    if !constant.is_empty() {
        document
            .text(format!("These have one value for all that pass, so the eval cannot tell them apart: {constant}."));
    }
}

pub fn diagnosis(document: &mut Document, audit: &Audit, inputs: &str) {
    if !audit.diagnosis.is_empty() {
        document.heading("Diagnosis");
    }
    for statement in &audit.diagnosis {
        document.commands(format!("{}. {statement}", statement.title()), slice::from_ref(&statement.command), inputs);
    }
}

pub fn ledger(document: &mut Document, audit: &Audit, inputs: &str) {
    let ledger = audit.ledger;
    let counts = [ledger.records, ledger.kept, ledger.duplicate, ledger.malformed, ledger.ignored].map(grouped);
    document.section(
        "Ledger of everything read",
        Table::new([">Records", ">Kept", ">Duplicate", ">Malformed", ">Ignored"], [counts]),
    );
    for (known, lead) in [
        (false, "Ignored, and of types that sessift does not know; the format may have changed"),
        (true, "Ignored, as they hold no event"),
    ] {
        let types = audit.ignored_types.iter().filter(|ignored| ignored.known == known).collect_vec();
        let commonest = types
            .iter()
            .take(5)
            .map(|ignored| format!("{} {} ({})", ignored.source, ignored.record_type, grouped(ignored.records)))
            .join(", ");
        if !types.is_empty() {
            let rest = if types.len() > 5 {
                format!(", and {}", counted(types.len() - 5, "other type"))
            } else {
                String::new()
            };
            document.text(format!("{lead}: {commonest}{rest}."));
        }
    }
    if ledger.malformed > 0 {
        document.text(format!("`{}` lists each malformed record.", Command::query("problems").line(inputs)));
    }
}
