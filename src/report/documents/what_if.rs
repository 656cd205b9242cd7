//! Sweeps, comparisons and the list of profiles as documents.

use itertools::Itertools;

use crate::analysis::filter::built_in::Profile;
use crate::analysis::what_if::comparison::{Comparison, Flip};
use crate::analysis::what_if::sweep::{Cell, Relaxation, Sweep};
use crate::analysis::what_if::variations::Variation;
use crate::report::{Document, Table};
use crate::wording::{counted, grouped, plural};

/// The columns of a sweep, from the loosest to the strictest: coordinator, spawn, review.
pub const COMBINATIONS: [[bool; 3]; 8] = [
    [false, false, false],
    [true, false, false],
    [false, true, false],
    [false, false, true],
    [true, true, false],
    [true, false, true],
    [false, true, true],
    [true, true, true],
];
pub const KEY: &str = "C = isCoordinatorSession, S = requireWorkerSpawn, R = requireReview";

pub fn combination_label(switches: [bool; 3]) -> String {
    let label =
        ["C", "S", "R"].into_iter().zip(switches).filter(|(_, is_on)| *is_on).map(|(letter, _)| letter).join("+");
    if label.is_empty() { "none".into() } else { label }
}

/// The grid's rows, each with its cells in the order of [`COMBINATIONS`].
pub fn grid_rows(sweep: &Sweep) -> impl Iterator<Item = Vec<&Cell>> {
    let rows = sweep.grid.chunk_by(|a, b| a.min_events == b.min_events);
    rows.map(|row| {
        COMBINATIONS.iter().filter_map(|switches| row.iter().find(|cell| cell.switches() == *switches)).collect()
    })
}

pub fn is_active(sweep: &Sweep, cell: &Cell) -> bool {
    cell.min_events == sweep.active.min_events && cell.switches() == sweep.active.switches()
}

pub fn changes(sweep: &Sweep, relaxation: &Relaxation) -> String {
    let threshold = (relaxation.min_events < sweep.active.min_events)
        .then(|| format!("minEvents {} to {}", sweep.active.min_events, relaxation.min_events));
    threshold.into_iter().chain(relaxation.rules_off.iter().map(|rule| format!("{rule} off"))).join(", ")
}

pub fn sweep(sweep: &Sweep) -> Document {
    let noun = sweep.unit.noun();
    let mut document = Document::new(format!(
        "The active filter passes {} of {}.",
        grouped(sweep.passed),
        counted(sweep.sessions, noun)
    ));
    if sweep.shows_grid {
        grid(&mut document, sweep);
    } else if sweep.what_ifs.is_empty() {
        document.text("It has no rules to vary. `--vary COLUMN` tries each threshold on a column.");
    }
    if !sweep.shows_grid {
        variations(&mut document, &sweep.what_ifs, sweep.passed);
    }
    relaxations(&mut document, sweep);
    document
}

/// What each change to one rule would pass, beside the number that pass now.
pub fn variations<'a>(document: &mut Document, variations: impl IntoIterator<Item = &'a Variation>, passed: u64) {
    let rows = variations.into_iter().map(|it| {
        let change = it.passed as i64 - passed as i64;
        let change = format!("{}{}", if change > 0 { "+" } else { "" }, grouped(change));
        [it.rule.clone(), it.condition.clone().unwrap_or("off".into()), grouped(it.passed), change]
    });
    document.section("What if one rule were changed", Table::new(["Rule", "Changed to", ">Passed", ">Change"], rows));
}

fn grid(document: &mut Document, sweep: &Sweep) {
    let noun = sweep.unit.noun();
    let titles = [">minEvents".into()]
        .into_iter()
        .chain(COMBINATIONS.map(|switches| format!(">{}", combination_label(switches))));
    let rows = grid_rows(sweep).map(|row| {
        let counts =
            row.iter().map(|cell| format!("{}{}", if is_active(sweep, cell) { "*" } else { "" }, grouped(cell.passed)));
        [grouped(row[0].min_events)].into_iter().chain(counts).collect_vec()
    });
    document.section(
        format!("Passing {}, by minEvents and the switches that are on", plural(noun)),
        Table::new(titles, rows),
    );
    document.text(format!("{KEY}; * marks the active filter."));
    if !sweep.fixed_rules.is_empty() {
        document.text(format!("On in every cell: {}.", sweep.fixed_rules.join(", ")));
    }
    sweep.notes.iter().for_each(|note| document.text(note.to_string()));
}

fn relaxations(document: &mut Document, sweep: &Sweep) {
    let Some((target, relaxations)) = sweep.target.zip(sweep.relaxations.as_ref()) else { return };
    let noun = sweep.unit.noun();
    document.heading(format!("Smallest relaxations that pass at least {}", grouped(target)));
    if relaxations.is_empty() {
        document.text(format!("None does: no relaxation can pass more than all {}.", counted(sweep.sessions, noun)));
    } else if sweep.passed >= target {
        document.text("None is needed: the active filter already does.");
    } else {
        document.table(Table::new(
            ["Change", ">Passed"],
            relaxations.iter().map(|relaxation| [changes(sweep, relaxation), grouped(relaxation.passed)]),
        ));
    }
}

pub fn comparison(comparison: &Comparison) -> Document {
    let Comparison { a, b, both, neither, only_a, only_b, .. } = comparison;
    let mut document = Document::new(format!(
        "{a} passes {} and {b} passes {}; the verdict flips for {}.",
        grouped(both + only_a.len() as u64),
        grouped(both + only_b.len() as u64),
        counted(only_a.len() + only_b.len(), comparison.unit.noun()),
    ));
    let counts = [grouped(*both), grouped(only_a.len()), grouped(only_b.len()), grouped(*neither)];
    document
        .table(Table::new([">Both".into(), format!(">Only {a}"), format!(">Only {b}"), ">Neither".into()], [counts]));
    for (keeper, other, flips) in [(a, b, only_a), (b, a, only_b)] {
        let row = |flip: &Flip| [flip.session_id.clone(), flip.source.clone(), flip.failed_rules.join("; ")];
        document.section(
            format!("Passed only by {keeper}"),
            Table::new(["#Session", "Source", &format!("Fails in {other}")], flips.iter().map(row)),
        );
    }
    comparison.notes.iter().for_each(|note| document.text(note.to_string()));
    document
}

pub fn profiles(profiles: &[Profile]) -> Document {
    let mut document = Document::default();
    document.table(Table::new(
        ["Profile", "Keeps"],
        profiles.iter().map(|profile| [profile.name, profile.description].map(String::from)),
    ));
    document.text(
        "The default is full-cycle if a swarm-tools or Polly session is read, and else all. \
         `sessift profiles NAME > mine.toml` writes one as a file to start from.",
    );
    document
}
