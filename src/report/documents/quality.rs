//! The parts of an audit that say whether the filter is any good, and what to use instead.

use std::slice;

use itertools::Itertools;

use crate::analysis::filter::listing::Listing;
use crate::analysis::stats::against::Against;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::representation::Representation;
use crate::analysis::stats::strata::{Estimated, Stratum};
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

/// `83.3% (64% to 93%)`. The ends are rounded outwards.
pub fn with_interval(share: Option<f64>, interval: Option<[f64; 2]>) -> String {
    let Some(share) = share else { return "unknown".into() };
    let Some([low, high]) = interval else { return format!("{:.1}%", share * 100.0) };
    let [low, high] = [(low * 100.0 + 1e-9).floor(), (high * 100.0 - 1e-9).ceil()].map(f64::abs);
    format!("{:.1}% ({low}% to {high}%)", share * 100.0)
}

/// The good and the bad among all of a stratum's sessions, each as `12 (4 to 25)` unless all are rated.
pub fn good_and_bad_in_all(stratum: &Stratum) -> [String; 2] {
    let Some(good) = stratum.all_good().filter(|_| stratum.sessions > 0) else { return ["-", "-"].map(String::from) };
    if stratum.good + stratum.bad == stratum.sessions {
        return [stratum.good, stratum.bad].map(grouped);
    }
    let all = stratum.sessions as f64;
    [[good.value, good.low, good.high], [all - good.value, all - good.high, all - good.low]].map(|figures| {
        let [value, low, high] = figures.map(|figure| grouped(figure.round() as i64));
        format!("{value} ({low} to {high})")
    })
}

fn trade_off(document: &mut Document, against: &Against, cascade: &[CascadeStep]) {
    let is_sample = against.unknown > 0;
    let steps = cascade.iter().zip(&against.estimated.strata).map(|(step, stratum)| {
        let mut row = vec![step.rule.clone(), grouped(stratum.good), grouped(stratum.bad)];
        row.extend([grouped(stratum.sessions)].into_iter().chain(good_and_bad_in_all(stratum)).filter(|_| is_sample));
        row
    });
    if !cascade.is_empty() {
        let estimates = [">Drops in all", ">Good in all", ">Bad in all"].into_iter().filter(|_| is_sample);
        document.table(Table::new(["Rule", ">Good lost", ">Bad caught"].into_iter().chain(estimates), steps));
    }
    let Against { good, bad, good_passed, bad_passed, .. } = *against;
    let share = |part: u64, whole: u64| match whole {
        0 => "unknown".into(),
        _ => format!("{} ({} of {})", percent(part, whole), grouped(part), grouped(whole)),
    };
    document.text(format!(
        "{}recision, the good among those that pass, is {}, against {} with no filter. Recall, the good that pass, is {}.",
        if is_sample { "Among those that are known, p" } else { "P" },
        share(good_passed, good_passed + bad_passed),
        share(good, good + bad),
        share(good_passed, good),
    ));
    estimates(document, against);
}

/// Precision and recall with their intervals, and the rules that are shown to be harmful.
pub fn estimates(document: &mut Document, against: &Against) {
    let Estimated { precision, precision_interval, recall, recall_interval, strata } = &against.estimated;
    let weighted = if against.unknown > 0 { "Weighted by the sessions that each stands for, and w" } else { "W" };
    document.text(format!(
        "{weighted}ith 95% intervals, precision is {} and recall is {}. \
         Rules that were tuned on these same sessions will do worse on others.",
        with_interval(*precision, *precision_interval),
        with_interval(*recall, *recall_interval),
    ));
    let unrated = strata.iter().filter(|stratum| stratum.all_good().is_none());
    let unrated = unrated.map(|it| it.rule.as_ref().map_or("that pass".into(), |rule| format!("that {rule} drops")));
    if let unrated @ [_, ..] = &unrated.collect_vec()[..] {
        document.text(format!("Nothing is known of those {}.", unrated.join(", nor of those ")));
    }
    for rule in &against.harmful_rules {
        let text = format!(
            "{} does more harm than good here: {:.1}% of those that it drops are good, against {:.1}% of those that \
             it lets through.",
            rule.rule,
            rule.good_share_dropped * 100.0,
            rule.good_share_kept * 100.0
        );
        document.item(text, Vec::new());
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
            "{} of the {} dropped by {} are not recorded: the value that the rule needs is unknown there.",
            grouped(step.not_recorded),
            grouped(step.dropped),
            step.rule
        ));
    }
}
