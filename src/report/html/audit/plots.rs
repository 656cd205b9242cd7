//! The numbers behind the plots. Each bar has a tag that its sessions also carry.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::Rule;
use crate::analysis::frame::quoted;
use crate::analysis::stats::against::Against;
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::browse::{Browse, Listed, Pattern};
use crate::analysis::what_if::sweep::{Cell, Sweep};
use crate::report::documents::audit::{Bucket, buckets, rule_label};
use crate::report::documents::what_if::{COMBINATIONS, KEY, combination_label, grid_rows, is_active};
use crate::wording::{grouped, preview, shell_word};

const MOST_PATTERNS: usize = 10;
const MOST_KINDS: usize = 16;
/// A rule with a longer name goes by its number, since two names that are cut can look alike.
const LONGEST_NAME: usize = 24;

#[derive(Serialize, Default)]
struct Bar {
    tag: String,
    label: String,
    /// What the bar measures, and that as a percentage of the longest bar.
    figure: String,
    length: f64,
    /// How many sessions it stands for, and what they have in common, as in "20 sessions dropped by minEvents".
    sessions: u64,
    which: String,
    /// The flags of `sessions` that list them, if there are any.
    flags: Option<String>,
    is_loss: bool,
    is_active: bool,
}

impl Bar {
    fn new(tag: String, label: &str, count: u64, longest: u64) -> Self {
        let length = (count as f64 / longest.max(1) as f64 * 1e4).round() / 1e2;
        Self { tag, label: label.into(), figure: grouped(count), length, sessions: count, ..Self::default() }
    }

    fn of(self, which: impl Into<String>, flags: Option<String>) -> Self {
        Self { which: which.into(), flags, ..self }
    }
}

#[derive(Serialize)]
pub struct Plots {
    /// For each step, those left and those dropped.
    funnel: Vec<(Bar, Option<Bar>)>,
    patterns: Vec<Bar>,
    other_patterns: usize,
    near_misses: Vec<Bar>,
    heat_columns: Vec<String>,
    heat_rows: Vec<(u32, Vec<Bar>)>,
    heat_key: &'static str,
    /// In the place of the grid, the filter's own rules changed one at a time.
    what_ifs: Vec<Bar>,
    /// For each rule, the good that it loses and the bad that it catches.
    trade_offs: Vec<Bar>,
    lost_tasks: Vec<Bar>,
    sizes: Vec<Bar>,
    kinds: Vec<Bar>,
    #[serde(skip)]
    buckets: Vec<Bucket>,
}

fn is_long(rule: &Rule) -> bool {
    rule.name.chars().count() > LONGEST_NAME
}

pub fn short_name(index: usize, rule: &Rule) -> String {
    if is_long(rule) { format!("rule {}", index + 1) } else { rule.name.clone() }
}

fn full_name(index: usize, rule: &Rule) -> String {
    if is_long(rule) { format!("{}: {}", short_name(index, rule), rule.name) } else { rule_label(rule) }
}

impl Plots {
    pub fn new(audit: &Audit, browse: &Browse) -> Self {
        let buckets = buckets(&audit.event_counts);
        Self {
            funnel: funnel(audit),
            patterns: patterns(&browse.patterns, &audit.rules),
            other_patterns: browse.patterns.len().saturating_sub(MOST_PATTERNS),
            near_misses: near_misses(audit),
            heat_columns: COMBINATIONS.map(combination_label).into(),
            heat_rows: browse.sweep.as_ref().map(heat_rows).unwrap_or_default(),
            heat_key: KEY,
            what_ifs: if audit.is_about_swarms { Vec::new() } else { what_ifs(audit) },
            trade_offs: trade_offs(audit),
            lost_tasks: lost_tasks(audit, browse),
            sizes: if audit.is_about_swarms { sizes(&buckets) } else { Vec::new() },
            kinds: if audit.is_about_swarms { kinds(audit) } else { Vec::new() },
            buckets,
        }
    }

    /// The tags of every bar that a session is part of. The cells of the grid are too many for tags.
    pub fn tags(&self, session: &Listed, audit: &Audit) -> String {
        let pattern = &session.pattern;
        let first_failed = pattern.find('1');
        let survived = (0..first_failed.unwrap_or(pattern.len())).map(|index| format!("r{index}"));
        let only_failed = first_failed.filter(|_| pattern.matches('1').count() == 1);
        let size = self.buckets.iter().position(|bucket| bucket.events.contains(&(session.key.events as u64)));
        let kinds = audit.event_types.iter().take(MOST_KINDS).positions(|kind| {
            session.kinds.iter().any(|(event_type, subtype)| (event_type, subtype) == (&kind.event_type, &kind.subtype))
        });
        let rated = first_failed.zip(session.is_good).map(|(index, is_good)| trade_off_tag(index, is_good));
        let lost = session.task.as_ref().and_then(|task| audit.representation.tasks_lost.binary_search(task).ok());
        ["all".into(), format!("p{pattern}")]
            .into_iter()
            .chain(survived)
            .chain(first_failed.map(|index| format!("d{index}")))
            .chain(only_failed.map(|index| format!("n{index}")))
            .chain(size.map(|index| format!("e{index}")))
            .chain(kinds.map(|index| format!("k{index}")))
            .chain(rated)
            .chain(lost.map(|index| format!("t{index}")))
            .join(" ")
    }
}

fn funnel(audit: &Audit) -> Vec<(Bar, Option<Bar>)> {
    let all = Bar::new("all".into(), "all", audit.sessions, audit.sessions).of("in all", Some(String::new()));
    let mut steps = vec![(all, None)];
    for (index, (step, rule)) in audit.cascade.iter().zip(&audit.rules).enumerate() {
        let (name, is_last) = (short_name(index, rule), index + 1 == audit.rules.len());
        let left = Bar::new(format!("r{index}"), &full_name(index, rule), step.remaining, audit.sessions)
            .of(format!("left after {name}"), is_last.then(|| "--passed".into()));
        let dropped = Bar::new(format!("d{index}"), "", step.dropped, audit.sessions)
            .of(format!("dropped by {name}"), Some(format!("--dropped-by {}", shell_word(&rule.name))));
        steps.push((left, (step.dropped > 0).then_some(dropped)));
    }
    steps
}

fn patterns(patterns: &[Pattern], rules: &[Rule]) -> Vec<Bar> {
    let commonest = patterns.first().map_or(0, |pattern| pattern.sessions);
    let bar = |Pattern { pattern, sessions }: &Pattern| {
        let names = pattern.match_indices('1').map(|(index, _)| short_name(index, &rules[index])).collect_vec();
        let bar = Bar::new(format!("p{pattern}"), &names.join(" + "), *sessions, commonest);
        match names.is_empty() {
            true => Bar { label: "none: they pass".into(), ..bar }.of("passing", Some("--passed".into())),
            false => Bar { is_loss: true, ..bar }.of(format!("failing just {}", names.join(" and ")), None),
        }
    };
    patterns.iter().take(MOST_PATTERNS).map(bar).collect()
}

fn near_misses(audit: &Audit) -> Vec<Bar> {
    let most = audit.near_misses.iter().map(|count| count.sessions).max().unwrap_or(0);
    let counts = audit.near_misses.iter().zip(&audit.rules).enumerate().filter(|(_, (count, _))| count.sessions > 0);
    let bars = counts.map(|(index, (count, rule))| {
        let name = short_name(index, rule);
        let bar = Bar { is_loss: true, ..Bar::new(format!("n{index}"), &name, count.sessions, most) };
        bar.of(format!("failing just {name}"), Some(format!("--near-miss --fails {}", shell_word(&rule.name))))
    });
    bars.collect()
}

fn what_ifs(audit: &Audit) -> Vec<Bar> {
    let bars = audit.what_ifs.iter().enumerate().map(|(place, it)| {
        let label = it.condition.clone().unwrap_or_else(|| format!("{} off", preview(&it.rule, 60)));
        Bar::new(format!("c{place}"), &label, it.passed, audit.sessions).of(format!("passing with {label}"), None)
    });
    bars.collect()
}

fn trade_off_tag(rule: usize, is_good: bool) -> String {
    format!("{}{rule}", if is_good { "g" } else { "b" })
}

fn trade_offs(audit: &Audit) -> Vec<Bar> {
    let Some(Against { condition, estimated, .. }) = &audit.against else { return Vec::new() };
    let dropped = || estimated.strata.iter().zip(&audit.rules).enumerate();
    let most = dropped().map(|(_, (stratum, _))| stratum.good.max(stratum.bad)).max().unwrap_or(0);
    let bars = dropped().cartesian_product([true, false]).filter_map(|((index, (stratum, rule)), is_good)| {
        let (count, what, condition) = match is_good {
            true => (stratum.good, "good lost", condition.clone()),
            false => (stratum.bad, "bad caught", format!("NOT ({condition})")),
        };
        let name = short_name(index, rule);
        let flags = format!("--dropped-by {} --matching {}", shell_word(&rule.name), shell_word(&condition));
        let bar = Bar::new(trade_off_tag(index, is_good), &format!("{name}: {what}"), count, most);
        (count > 0).then(|| Bar { is_loss: is_good, ..bar }.of(format!("among the {what} by {name}"), Some(flags)))
    });
    bars.collect()
}

fn lost_tasks(audit: &Audit, browse: &Browse) -> Vec<Bar> {
    let most = browse.attempts_at_lost_tasks.iter().copied().max().unwrap_or(0);
    let tasks = audit.representation.tasks_lost.iter().zip(&browse.attempts_at_lost_tasks).enumerate();
    let bars = tasks.map(|(index, (task, attempts))| {
        let (name, flags) =
            (preview(task, 60), format!("--matching {}", shell_word(&format!("task = {}", quoted(task)))));
        let bar = Bar { is_loss: true, ..Bar::new(format!("t{index}"), &name, *attempts, most) };
        bar.of(format!("of the task {name}"), Some(flags))
    });
    bars.collect()
}

fn heat_rows(sweep: &Sweep) -> Vec<(u32, Vec<Bar>)> {
    let hottest = sweep.grid.iter().map(|cell| cell.passed).max().unwrap_or(0);
    let bar = |cell: &Cell| {
        let place = sweep.grid.iter().position(|other| std::ptr::eq(other, cell)).unwrap_or_default();
        let bar = Bar::new(format!("c{place}"), "", cell.passed, hottest);
        let which = format!(
            "passing with minEvents {} and the switches {}",
            cell.min_events,
            combination_label(cell.switches())
        );
        // A square root keeps the small counts, which are the interesting ones, apart.
        Bar { length: (bar.length.sqrt() * 10.0).round(), is_active: is_active(sweep, cell), ..bar }.of(which, None)
    };
    grid_rows(sweep).map(|row| (row[0].min_events, row.into_iter().map(bar).collect())).collect()
}

fn sizes(buckets: &[Bucket]) -> Vec<Bar> {
    let fullest = buckets.iter().map(|bucket| bucket.sessions).max().unwrap_or(0);
    let bars = buckets.iter().enumerate().map(|(index, bucket)| {
        let flags = format!("--matching 'events BETWEEN {} AND {}'", bucket.events.start(), bucket.events.end());
        let bar = Bar::new(format!("e{index}"), &bucket.label(), bucket.sessions, fullest);
        bar.of(format!("with an event count of {}", bucket.label()), Some(flags))
    });
    bars.collect()
}

fn kinds(audit: &Audit) -> Vec<Bar> {
    let most = audit.event_types.first().map_or(0, |kind| kind.events);
    let bars = audit.event_types.iter().take(MOST_KINDS).enumerate().map(|(index, kind)| {
        let name = preview(kind.subtype.as_ref().unwrap_or(&kind.event_type), 60);
        let bar = Bar { sessions: kind.sessions, ..Bar::new(format!("k{index}"), &name, kind.events, most) };
        bar.of(
            format!("with an event of the kind {name}"),
            kind.subtype.as_ref().map(|name| format!("--has-event {}", shell_word(name))),
        )
    });
    bars.collect()
}
