//! The parts of an audit that say whether the filter is any good, and what to use instead.

use std::slice;

use itertools::Itertools;

use crate::analysis::filter::listing::Listing;
use crate::analysis::stats::against::Against;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::representation::HANDFUL;
use crate::analysis::stats::representation::Representation;
use crate::analysis::stats::suggestion::Suggestion;
use crate::analysis::{CascadeStep, Command};
use crate::report::{Document, Table};
use crate::wording::{capitalised, cost, counted, grouped, listed, percent, plural, preview};

const MOST_TASKS: usize = 10;

pub fn suggestion(document: &mut Document, audit: &Audit, inputs: &str) {
    let Some(suggestion) = &audit.suggestion else { return };
    let units = format!(">{}", capitalised(&plural(audit.unit.noun())));
    document.text(suggestion.reason.to_string());
    overview(document, suggestion, &units);

    let Suggestion { profile, passed, cascade, .. } = suggestion;
    let (passed, share) = (grouped(*passed), percent(*passed, audit.sessions));
    document.heading(format!("Suggestion, not applied: the profile {profile} would pass {passed} ({share})"));
    let steps = cascade
        .iter()
        .map(|step| [step.rule.clone(), grouped(step.entered), grouped(step.dropped), grouped(step.remaining)]);
    document.table(Table::new(["Rule", ">Entered", ">Dropped", ">Remaining"], steps));
    unrecorded_drops(document, cascade);
    if let Some(against) = &suggestion.against {
        trade_off(document, against, cascade);
    }
    document.commands("To use it:", slice::from_ref(&suggestion.command), inputs);
}

fn overview(document: &mut Document, suggestion: &Suggestion, units: &str) {
    let has_scores = suggestion.overview.iter().any(|source| source.scored > 0);
    let titles = ["Source", units, ">Calls", ">With edits", ">Ended failing"]
        .into_iter()
        .chain(has_scores.then_some(">Successes"));
    let rows = suggestion.overview.iter().map(|source| {
        let if_recorded = |count: u64| source.tool_calls.map_or("-".into(), |_| grouped(count));
        let mut row = vec![source.source.clone(), grouped(source.sessions)];
        row.extend([source.tool_calls.unwrap_or(0), source.with_edits, source.last_validation_failed].map(if_recorded));
        row.extend(has_scores.then(|| {
            source.successes.map_or("-".into(), |count| format!("{} of {}", grouped(count), grouped(source.scored)))
        }));
        row.push(cost(source.cost_usd, source.priced_cost_usd));
        row
    });
    document.section("What was read", Table::new(titles.chain([">Cost"]), rows));
    let notes = suggestion.notes.iter().map(|note| format!(" {note}")).join("");
    document.text(format!("Ended failing: the last test, build or lint failed.{notes}"));
}

pub fn against(document: &mut Document, audit: &Audit, inputs: &str) {
    let Some(against) = &audit.against else { return };
    let (condition, noun) = (&against.condition, plural(audit.unit.noun()));
    document.heading(format!("Against {condition}"));
    let unknown =
        if against.unknown > 0 { format!("; for {} it is not known", grouped(against.unknown)) } else { String::new() };
    document.text(format!("{} {noun} are good and {} bad{unknown}.", grouped(against.good), grouped(against.bad)));
    trade_off(document, against, &audit.cascade);
    if !audit.cascade.is_empty() {
        let commands = [condition.clone(), format!("NOT ({condition})")].map(|condition| {
            let listing = Listing { dropped_by: Some("RULE".into()), matching: Some(condition), ..Listing::default() };
            Command::sessions(listing, &audit.command_flags)
        });
        let text = "These list the good and the bad that a rule drops; \
                    --passed in place of --dropped-by lists those that pass:";
        document.commands(text, &commands, inputs);
    }
}

fn trade_off(document: &mut Document, against: &Against, cascade: &[CascadeStep]) {
    let steps = cascade.iter().map(|step| {
        [step.rule.clone(), grouped(step.good_dropped.unwrap_or(0)), grouped(step.bad_dropped.unwrap_or(0))]
    });
    if !cascade.is_empty() {
        document.table(Table::new(["Rule", ">Good lost", ">Bad caught"], steps));
    }
    let Against { good, bad, good_passed, bad_passed, .. } = *against;
    let share = |part: u64, whole: u64| match whole {
        0 => "unknown".into(),
        _ => format!("{} ({} of {})", percent(part, whole), grouped(part), grouped(whole)),
    };
    document.text(format!(
        "Precision, the good among those that pass, is {}, against {} with no filter. Recall, the good that pass, is {}.",
        share(good_passed, good_passed + bad_passed),
        share(good, good + bad),
        share(good_passed, good),
    ));
    for rule in &against.harmful_rules {
        let caution = if rule.good_dropped + rule.bad_dropped < HANDFUL { " That is too few to be sure." } else { "" };
        let (good, bad) = (share(rule.good_dropped, rule.good_entered), share(rule.bad_dropped, rule.bad_entered));
        let bad = if rule.bad_entered == 0 { "no bad one reaches it".into() } else { format!("{bad} of the bad") };
        document.item(
            format!(
                "{} does more harm than good here: it drops {good} of the good that reach it, and {bad}.{caution}",
                rule.rule
            ),
            Vec::new(),
        );
    }
}

pub const WHAT_IS_LOST: &str = "What the survivors no longer represent";

pub fn representation(document: &mut Document, audit: &Audit) {
    what_is_lost(document, &audit.representation, audit.sessions, audit.passed);
}

/// Returns false if there is nothing to say.
pub fn what_is_lost(document: &mut Document, representation: &Representation, sessions: u64, passed: u64) -> bool {
    let (lost, hit) = (&representation.tasks_lost, &representation.hardest_hit);
    if lost.is_empty() && hit.is_empty() || passed == 0 {
        return false;
    }
    document.heading(WHAT_IS_LOST);
    if !lost.is_empty() {
        let names = lost.iter().map(|task| preview(task, 60)).collect_vec();
        let all = counted(representation.tasks, "task");
        document.text(format!("Nothing is left of {} of {all}: {}.", grouped(lost.len()), listed(&names, MOST_TASKS)));
    }
    if !hit.is_empty() {
        let rows = hit.iter().map(|group| {
            let rest = percent(passed - group.passed, sessions - group.sessions);
            let name = format!("{} {}", group.column, preview(&group.value, 55));
            [name, grouped(group.sessions), grouped(group.passed), percent(group.passed, group.sessions), rest]
        });
        document.table(Table::new(["Hit hardest", ">Judged", ">Passed", ">Rate", ">The rest"], rows));
    }
    true
}

pub fn unrecorded_drops(document: &mut Document, cascade: &[CascadeStep]) {
    for step in cascade.iter().filter(|step| step.not_recorded > 0) {
        document.text(format!(
            "{} of the {} dropped by {} are not recorded: their source cannot record what the rule asks for.",
            grouped(step.not_recorded),
            grouped(step.dropped),
            step.rule
        ));
    }
}
