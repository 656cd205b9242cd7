//! A sweep over one column as a document.

use itertools::Itertools;

use super::quality::with_interval;
use crate::analysis::filter::bound::rounded;
use crate::analysis::stats::representation::HANDFUL;
use crate::analysis::what_if::held_out::HeldOut;
use crate::analysis::what_if::thresholds::{Cut, Known, Threshold, Thresholds};
use crate::report::document::{Block, LineChart, Tick};
use crate::report::{Document, Table};
use crate::wording::{capitalised, counted, grouped, percent, shell_word};

const MOST_ROWS: usize = 30;
const MOST_POINTS: usize = 200;
const BAR_WIDTH: f64 = 16.0;

pub fn document(sweep: &Thresholds) -> Document {
    let noun = sweep.unit.noun();
    let active = format!("The active filter passes {} of {}.", grouped(sweep.passed), counted(sweep.sessions, noun));
    if sweep.passed == 0 && sweep.sessions > 0 {
        return Document::new(format!(
            "{active} A threshold comes on top of it, so add `--profile all` to start from all of them."
        ));
    }
    let mut document = Document::new(sweep.against.as_ref().map_or(active.clone(), |known| verdict(sweep, known)));
    if let Some(Known { condition, good, bad, .. }) = &sweep.against {
        document.text(format!(
            "{active} By {condition}, {} of those are good and {} bad.",
            grouped(*good),
            grouped(*bad)
        ));
    }
    if let Some(weighted) = &sweep.weighted {
        let [good, bad] = [weighted.good_passed, weighted.bad_passed].map(|share| with_interval(Some(share), None));
        document.text(format!(
            "The counts here are of ratings. Weighted by the sessions that each stands for, it keeps {good} of the good \
             and {bad} of the bad. It was chosen by those shares, and precision is weighted too."
        ));
    }
    if let Some(best) = &sweep.best {
        document.text(sweep.held_out.as_ref().map_or("There are too few tasks to try it on others.".into(), held_out));
        document.item("To use it:", vec![flag(best)]);
    }
    table(&mut document, sweep);
    document.blocks.extend(chart(sweep).map(Block::Chart));
    if sweep.not_recorded > 0 {
        document.text(format!(
            "Any threshold drops the {} whose {} is not known.",
            counted(sweep.not_recorded, noun),
            sweep.column
        ));
    }
    if let Some((target, cuts)) = sweep.target.zip(sweep.for_target.as_ref()) {
        document.heading(format!("The strictest thresholds that keep at least {}", grouped(target)));
        match cuts.is_empty() {
            true => document.text("None does."),
            false => {
                document.table(Table::new(["Rule", ">Passed"], cuts.iter().map(|cut| [flag(cut), grouped(cut.passed)])))
            }
        }
    }
    document
}

fn flag(cut: &Cut) -> String {
    format!("--where {}", shell_word(&cut.condition))
}

fn verdict(sweep: &Thresholds, known: &Known) -> String {
    let Some(best) = &sweep.best else {
        return match known.good.min(known.bad) {
            0 => "It takes both good and bad ones to judge a threshold.".into(),
            _ => format!("No threshold on {} keeps more of the good than of the bad.", sweep.column),
        };
    };
    format!(
        "{} separates them best: it keeps {} of the good and {} of the bad.{}",
        best.condition,
        share(best.good_passed.unwrap_or(0), known.good),
        share(best.bad_passed.unwrap_or(0), known.bad),
        if known.good.min(known.bad) < HANDFUL { " That is too few to be sure." } else { "" },
    )
}

fn share(part: u64, whole: u64) -> String {
    format!("{} of {} ({})", grouped(part), grouped(whole), percent(part, whole))
}

fn held_out(it: &HeldOut) -> String {
    format!(
        "Those figures flatter it, since it was chosen on the same sessions. Held out, with {} in {} folds, \
         a threshold keeps {} of the good and {} of the bad: its precision is {}, against {} with none.",
        counted(it.tasks, "task"),
        it.folds,
        share(it.good_passed, it.good),
        share(it.bad_passed, it.bad),
        with_interval(it.precision, it.precision_interval),
        with_interval(it.precision_without, None),
    )
}

/// The sign of the bounds that are drawn, and what each curve is of.
fn curves(sweep: &Thresholds) -> (&'static str, Vec<&'static str>) {
    let sign = if sweep.best.as_ref().is_none_or(|best| best.is_upper) { "<=" } else { ">=" };
    (sign, if sweep.against.is_some() { vec!["good kept", "bad kept"] } else { vec!["kept"] })
}

/// The shares that one threshold keeps, one for each curve.
fn kept(sweep: &Thresholds, it: &Threshold) -> Vec<f64> {
    let (all, good, bad) = match curves(sweep).0 {
        "<=" => (it.at_most, it.good_at_most, it.bad_at_most),
        _ => (it.at_least, it.good_at_least, it.bad_at_least),
    };
    let parts = match &sweep.against {
        Some(known) => vec![(good.unwrap_or(0), known.good), (bad.unwrap_or(0), known.bad)],
        None => vec![(all, sweep.passed)],
    };
    parts.into_iter().map(|(part, whole)| (part as f64 / whole.max(1) as f64).min(1.0)).collect()
}

/// The thresholds are evenly spaced on it, so that a few huge values do not squeeze the rest.
fn chart(sweep: &Thresholds) -> Option<LineChart> {
    let (all, (sign, labels)) = (&sweep.thresholds, curves(sweep));
    let last = all.len().checked_sub(1).filter(|last| *last > 0)?;
    let at = |place: usize| place as f64 / last as f64;
    let spaced = |most: usize| (0..=most).map(move |step| step * last / most).dedup();
    let line = |curve: usize| spaced(MOST_POINTS).map(|place| [at(place), kept(sweep, &all[place])[curve]]).collect();
    let label = |place: usize| rounded(all[place].value.as_f64().unwrap_or(0.0), 4).to_string();
    Some(LineChart {
        title: format!("{} {sign} …", sweep.column),
        ticks: spaced(4).map(|place| Tick { at: at(place), label: label(place) }).collect(),
        lines: labels.into_iter().enumerate().map(|(curve, label)| (label.into(), line(curve))).collect(),
        mark: sweep.best.as_ref().and_then(|best| all.iter().position(|it| it.value == best.value)).map(at),
    })
}

/// Evenly spaced rows, with the last one and those that the text names.
fn table(document: &mut Document, sweep: &Thresholds) {
    let (all, column) = (&sweep.thresholds, &sweep.column);
    let named = sweep.best.iter().chain(sweep.for_target.iter().flatten()).map(|cut| &cut.value).collect_vec();
    let step = all.len().div_ceil(MOST_ROWS).max(1);
    let is_shown = |(place, threshold): &(usize, &Threshold)| {
        place % step == 0 || place + 1 == all.len() || named.contains(&&threshold.value)
    };
    let rows = all.iter().enumerate().filter(is_shown).map(|(_, it)| {
        let counts =
            [Some(it.at_least), it.good_at_least, it.bad_at_least, Some(it.at_most), it.good_at_most, it.bad_at_most];
        let bars = kept(sweep, it).into_iter().map(|share| "█".repeat((share * BAR_WIDTH).round() as usize));
        [it.value.to_string()].into_iter().chain(counts.into_iter().flatten().map(grouped)).chain(bars).collect_vec()
    });
    let (rows, name) = (rows.collect_vec(), format!(">{column}"));
    let left_out = all.len() - rows.len();
    let titles = match sweep.against {
        Some(_) => vec![&name, ">At least", ">Good", ">Bad", ">At most", ">Good", ">Bad"],
        None => vec![&name, ">At least", ">At most"],
    };
    let (sign, labels) = curves(sweep);
    let bars = labels.iter().map(|label| format!("{} by {sign}", capitalised(label)));
    let titles = titles.into_iter().map(String::from).chain(bars);
    document.section(format!("How many pass with {column} at least, or at most, each value"), Table::new(titles, rows));
    if left_out > 0 {
        document.text(format!("{} more are in `--format json`.", grouped(left_out)));
    }
}
