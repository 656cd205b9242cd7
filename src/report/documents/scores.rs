//! `stats` and `contrast` as documents, and as rows.

use itertools::Itertools;
use serde_json::{Value, json};

use super::rates;
use crate::analysis::Row;
use crate::analysis::stats::scoring::{Contrast, Difference, GroupStats, Measure, Rate, Stats};
use crate::report::destination::Destination;
use crate::report::rows::cell;
use crate::report::{Document, Table};
use crate::wording::{capitalised, cost, counted, dollars, figure, grouped, percent, plural, preview, told_apart};

const MOST_K: usize = 8;
const MOST_MEASURES: usize = 12;
const MOST_TASKS: usize = 8;

/// A group, with what it is called in each of the columns that name it.
pub struct Named<'a> {
    pub names: Vec<String>,
    pub group: &'a GroupStats,
}

pub fn groups_of<'a>(stats: &'a Stats, out: &Destination) -> Vec<Named<'a>> {
    let name = |(column, value): (&String, &Value)| match value {
        Value::Null => "(none)".into(),
        Value::String(text) => preview(&out.group_name(column, text), 80),
        other => preview(&cell(other), 80),
    };
    let names_of = |group: &GroupStats| group.keys.iter().map(name).collect();
    stats.groups.iter().map(|group| Named { names: names_of(group), group }).collect()
}

pub fn sides_of(contrast: &Contrast) -> Vec<Named<'_>> {
    vec![Named { names: vec!["A".into()], group: &contrast.a }, Named { names: vec!["B".into()], group: &contrast.b }]
}

fn or_dash<T>(value: Option<T>, write: impl Fn(T) -> String) -> String {
    value.map_or("-".into(), write)
}

fn score(value: f64) -> String {
    format!("{value:.4}")
}

pub fn range(ends: [f64; 2]) -> String {
    told_apart(ends, 3).join(" to ")
}

pub fn stats(stats: &Stats, out: &Destination) -> Document {
    let (groups, noun) = (groups_of(stats, out), stats.unit.noun());
    let sum = |count: fn(&GroupStats) -> usize| stats.groups.iter().map(count).sum::<usize>();
    let (sessions, scored) = (counted(sum(|group| group.sessions), noun), sum(|group| group.scored));
    let mut document = Document::new(match &stats.groups[..] {
        [only @ GroupStats { mean: Some(mean), task_mean: Some(task_mean), interval, counted_tasks: tasks, .. }] => {
            let sessions = counted(only.counted(), noun);
            let interval = interval.map(|interval| format!(" (95% interval {})", range(interval))).unwrap_or_default();
            let tasks = if *tasks > 0 { format!(" at {}", counted(*tasks, "task")) } else { String::new() };
            match [*mean, *task_mean].map(score) {
                [mean, task_mean] if mean == task_mean => {
                    format!("The mean score is {mean}{interval} over {sessions}{tasks}.")
                }
                [mean, task_mean] => {
                    format!("The mean score is {mean} over {sessions}{tasks}, or {task_mean}{interval} by task.")
                }
            }
        }
        [only @ GroupStats { mean: Some(mean), .. }] => {
            format!("The mean score is {} over {}.", score(*mean), counted(only.counted(), noun))
        }
        [_] => format!("{sessions}, and none has a score."),
        groups => {
            let scored = if scored == 0 { "none".into() } else { grouped(scored) };
            format!(
                "{} by {}: {sessions}, {scored} with a score.",
                counted(groups.len(), "group"),
                stats.by.join(" and ")
            )
        }
    });
    if let Some((rate, truth)) = &stats.rate_of {
        document = rates::document(rate, truth.as_deref(), stats, &groups);
    } else if stats.by.iter().any(|name| name == "outcome") {
        outcome_section(&mut document, &stats.by, &groups, noun);
    } else {
        group_sections(&mut document, &stats.by, &groups, noun);
    }
    stats.notes.iter().for_each(|note| document.text(note.to_string()));
    document
}

/// Scores say nothing within an outcome, so each has its share of the sessions that are alike in the other columns.
fn outcome_section(document: &mut Document, by: &[String], groups: &[Named], noun: &str) {
    let others = |named: &Named| {
        named.group.keys.iter().filter(|(name, _)| *name != "outcome").map(|(_, value)| value.clone()).collect_vec()
    };
    let totals = groups.iter().map(|named| (others(named), named.group.sessions)).into_grouping_map().sum();
    let has_cost = groups.iter().any(|named| named.group.priced_cost_usd.is_some());
    let rows = groups.iter().map(|named @ Named { names, group }| {
        let share = percent(group.sessions as u64, totals[&others(named)] as u64);
        let mut row = [
            &names[..],
            &[grouped(group.sessions), share, grouped(group.tasks), or_dash(group.output_tokens, grouped)],
        ]
        .concat();
        row.extend(has_cost.then(|| cost(group.cost_usd, group.priced_cost_usd)));
        row
    });
    let mut titles = [by, &[format!(">{}", capitalised(&plural(noun)))]].concat();
    titles.extend(
        [">Share", ">Tasks", ">Output tokens"].into_iter().chain(has_cost.then_some(">Cost")).map(String::from),
    );
    document.section("Outcomes", Table::new(titles, rows));
}

fn group_sections(document: &mut Document, titles: &[String], groups: &[Named], noun: &str) {
    let scored = groups.iter().filter(|named| named.group.mean.is_some()).collect_vec();
    let sessions = format!(">{}", capitalised(&plural(noun)));
    let table = |more: Vec<String>, rows: Vec<Vec<String>>| Table::new([titles, &more].concat(), rows);

    // The two means differ only where tasks have unequal numbers of attempts.
    let has_two_means = scored.iter().any(|named| named.group.mean.map(score) != named.group.task_mean.map(score));
    let mut more = vec![sessions.clone()];
    more.extend([">Tasks", ">Successes", ">Mean"].map(String::from));
    more.extend(has_two_means.then(|| ">By task".into()));
    more.extend([">Stderr", ">95% interval"].map(String::from));
    let rows = scored.iter().map(|Named { names, group }| {
        let mut row = [&names[..], &[group.counted(), group.counted_tasks].map(grouped)].concat();
        row.push(or_dash(group.successes, grouped));
        row.push(or_dash(group.mean, score));
        row.extend(has_two_means.then(|| or_dash(group.task_mean, score)));
        row.extend([
            or_dash(group.stderr, score),
            or_dash(group.interval, |ends| format!("[{}]", told_apart(ends, 3).join(","))),
        ]);
        row
    });
    let heading =
        if has_two_means { "Scores. By task, each weighs the same, and the errors are of that mean" } else { "Scores" };
    document.section(heading, table(more, rows.collect()));

    let compared = scored.iter().filter(|named| named.group.is_best || named.group.from_best.is_some());
    let rows = compared.map(|Named { names, group }| {
        let figures = match group.from_best {
            None => ["best".into(), String::new(), String::new()],
            Some(test) => {
                [format!("{:+.4}", test.difference), or_dash(test.interval, range), or_dash(test.p_value, p_cell)]
            }
        };
        [&names[..], &figures].concat()
    });
    let more = [">Difference", ">95% interval", ">p"].map(String::from).into();
    document.section("Against the best, paired by task", table(more, rows.collect()));

    let repeated = scored.iter().filter(|named| named.group.pass_at_k.len() > 1).collect_vec();
    let shown = shown_k(&repeated.iter().map(|named| named.group.pass_at_k.len()).collect_vec());
    let rows = repeated.iter().flat_map(|Named { names, group }| {
        [("pass@k", &group.pass_at_k), ("pass^k", &group.pass_hat_k)].map(|(label, by_k)| {
            let chances = shown.iter().map(|k| by_k.get(k).copied().map(score).unwrap_or_default());
            names.iter().cloned().chain([label.into()]).chain(chances).collect_vec()
        })
    });
    let more = [String::new()].into_iter().chain(shown.iter().map(|k| format!(">k={k}"))).collect();
    document.section("The chance that any (pass@k) or all (pass^k) of k attempts succeed", table(more, rows.collect()));

    let has_usage = |named: &Named| {
        named.group.input_tokens.or(named.group.output_tokens).is_some() || named.group.priced_cost_usd.is_some()
    };
    if groups.iter().any(|named| has_usage(named) || named.group.mean.is_none()) {
        let is_split = groups.iter().any(|Named { group, .. }| group.sessions_using_model > Some(group.sessions));
        let mut more = vec![sessions];
        more.extend(is_split.then(|| ">Used in".into()));
        more.extend([">Input tokens", ">Output tokens", ">Cost"].map(String::from));
        more.extend((!scored.is_empty()).then(|| ">Per success".into()));
        let rows = groups.iter().map(|Named { names, group }| {
            let tokens = [group.input_tokens, group.output_tokens].map(|tokens| or_dash(tokens, grouped));
            let mut row = [&names[..], &[grouped(group.sessions)]].concat();
            row.extend(is_split.then(|| or_dash(group.sessions_using_model, grouped)));
            row.extend(tokens);
            row.push(cost(group.cost_usd, group.priced_cost_usd));
            row.extend((!scored.is_empty()).then(|| or_dash(group.cost_per_success, dollars)));
            row
        });
        document.section("Usage", table(more, rows.collect()));
    }
}

/// Each group's largest k, and as many of the usual smaller ones as fit.
fn shown_k(largest: &[usize]) -> Vec<usize> {
    let most = largest.iter().copied().max().unwrap_or(0);
    let usual = [2, 4, 8, 16, 32, 64, 3, 5, 10, 6, 7].into_iter().filter(|k| *k < most);
    [1].into_iter().chain(largest.iter().copied()).chain(usual).unique().take(MOST_K).sorted().collect()
}

pub fn contrast(contrast: &Contrast) -> Document {
    let noun = contrast.unit.noun();
    let side =
        |group: &GroupStats| format!("{} ({})", group.keys.values().map(cell).join(""), counted(group.sessions, noun));
    let mut document = Document::new(format!("A is {}, and B is {}.", side(&contrast.a), side(&contrast.b)));
    let is_split = contrast.is_split_by_score;
    if !is_split {
        group_sections(&mut document, &[String::new()], &sides_of(contrast), noun);
    }
    if let Some(paired) = contrast.paired.as_ref().filter(|_| !is_split) {
        document.heading(format!("On {}", counted(paired.tasks, "shared task")));
        for (side, tasks) in [("A", &paired.better_in_a), ("B", &paired.better_in_b)] {
            let named = tasks
                .iter()
                .take(MOST_TASKS)
                .map(|task| preview(task, 60))
                .chain((tasks.len() > MOST_TASKS).then(|| "…".into()))
                .join(", ");
            document.item(
                format!(
                    "{side} is better on {}{}{named}",
                    grouped(tasks.len()),
                    if tasks.is_empty() { "" } else { ": " }
                ),
                Vec::new(),
            );
        }
        document.item(
            format!("They tie on {}", grouped(paired.tasks - paired.better_in_a.len() - paired.better_in_b.len())),
            Vec::new(),
        );
    }
    let titles = ["Outcome", ">A", ">B", ">B less A", ">95% interval", ">Adjusted p", ""];
    let outcomes = Table::new(titles, contrast.outcomes.iter().map(outcome_row));
    document.section(format!("Outcomes, by {noun} and not by task, with differences in points"), outcomes);
    let varying = contrast.measures.iter().filter(|measure| measure.varies).collect_vec();
    let is_shown = |(rank, measure): &(usize, &&Measure)| *rank < MOST_MEASURES || measure.is_detectable();
    let shown = varying.iter().enumerate().filter(is_shown).map(|(_, measure)| *measure).collect_vec();
    let rows = shown.iter().map(|measure| measure_row(measure)).collect_vec();
    let left_out = varying.len() - rows.len();
    let titles = ["Column", ">A", ">B", ">B less A", ">95% interval", ">Effect", ">Adjusted p", ""];
    document.section(format!("Behaviour: the mean for each {noun}, largest effect first"), Table::new(titles, rows));
    if !varying.is_empty() {
        let rest = if left_out > 0 {
            format!(" JSON and CSV also have the {} with smaller effects.", grouped(left_out))
        } else {
            String::new()
        };
        let columns = counted(varying.len(), "column");
        document.text(format!(
            "* marks a detectable difference, after correcting for {columns}. Effects are in standard deviations.{rest}"
        ));
    }
    on_fewer_sessions(&shown, contrast).into_iter().for_each(|note| document.text(note));
    contrast.notes.iter().for_each(|note| document.text(note.to_string()));
    document.conclude(contrast.conclusion.to_string());
    document
}

/// Names the `shown` columns whose means are over fewer sessions than other columns' are.
fn on_fewer_sessions(shown: &[&Measure], contrast: &Contrast) -> Vec<String> {
    let sizes = |measure: &Measure| (measure.sessions_a, measure.sessions_b);
    let most = contrast.measures.iter().chain(&contrast.outcomes).map(sizes).max_by_key(|(a, b)| a + b);
    let fewer = shown.iter().filter(|measure| Some(sizes(measure)) != most);
    let by_sizes = fewer.map(|measure| (sizes(measure), &measure.column)).into_group_map();
    let note = |((a, b), columns): ((usize, usize), Vec<&String>)| {
        let (a, b) = (counted(a, contrast.unit.noun()), grouped(b));
        format!("Compared on only {a} of A and {b} of B: {}.", columns.iter().join(", "))
    };
    by_sizes.into_iter().sorted().map(note).collect()
}

fn p_cell(p: f64) -> String {
    if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }
}

fn outcome_row(share: &Measure) -> [String; 7] {
    let points = |share: f64| format!("{:+.1}", 100.0 * share);
    [
        share.column.clone(),
        format!("{:.1}%", 100.0 * share.a),
        format!("{:.1}%", 100.0 * share.b),
        points(share.test.difference),
        or_dash(share.test.interval, |ends| ends.map(points).join(" to ")),
        or_dash(share.p_adjusted, p_cell),
        if share.is_detectable() { "*".into() } else { String::new() },
    ]
}

fn measure_row(measure: &Measure) -> [String; 8] {
    let signed = |value: f64| format!("{}{}", if value > 0.0 { "+" } else { "" }, figure(value));
    [
        preview(&measure.column, 30),
        figure(measure.a),
        figure(measure.b),
        signed(measure.test.difference),
        or_dash(measure.test.interval, |ends| match ends.map(signed) {
            [low, high] if low == high => range(ends),
            [low, high] => format!("{low} to {high}"),
        }),
        or_dash(Some(measure.effect).filter(|effect| effect.is_finite()), |effect| format!("{effect:+.2}")),
        or_dash(measure.p_adjusted, p_cell),
        if measure.is_detectable() { "*".into() } else { String::new() },
    ]
}

/// A row for each group, with a column for each end of its interval and for each k.
pub fn stats_rows(stats: &Stats) -> Vec<Row> {
    let most = stats.groups.iter().map(|group| group.pass_at_k.len()).max().unwrap_or(0);
    let row = |group: &GroupStats| {
        let Value::Object(mut row) = json!(group) else { return Row::new() };
        row.retain(|key, _| !["interval", "pass_at_k", "pass_hat_k", "from_best", "rate"].contains(&key.as_str()));
        row.extend(ends(group.interval));
        for (name, by_k) in [("pass_at", &group.pass_at_k), ("pass_hat", &group.pass_hat_k)] {
            row.extend((1..=most).map(|k| (format!("{name}_{k}"), json!(by_k.get(&k)))));
        }
        // Readers of CSV count positions, so the newer columns come last.
        for key in ["priced_cost_usd", "unpriced_models", "sessions_using_model"] {
            let value = row.shift_remove(key);
            row.extend(value.map(|value| (key.to_owned(), value)));
        }
        if stats.groups.iter().any(|group| group.is_best) {
            let test = group.from_best;
            row.insert("from_best".into(), json!(test.map(|test| test.difference).or(group.is_best.then_some(0.0))));
            row.extend(
                ends(test.and_then(|test| test.interval)).map(|(end, value)| (format!("from_best_{end}"), value)),
            );
            row.insert("from_best_p_value".into(), json!(test.and_then(|test| test.p_value)));
        }
        if let Some(rate @ Rate { interval, .. }) = &group.rate
            && let Value::Object(figures) = json!(rate)
        {
            let figures = figures.into_iter().filter(|(name, _)| name != "interval").chain(ends(*interval));
            row.extend(figures.map(|(name, value)| (format!("rate_{name}"), value)));
        }
        row
    };
    stats.groups.iter().map(row).collect()
}

/// A row for the score, and then one for each measure and each outcome.
pub fn contrast_rows(contrast: &Contrast) -> Vec<Row> {
    let row = |column: &str, [a, b]: [Option<f64>; 2], test: Option<Difference>, measure: Option<&Measure>| {
        let first = [
            ("column", json!(column)),
            ("a", json!(a)),
            ("b", json!(b)),
            ("difference", json!(test.map(|test| test.difference))),
        ];
        let last = [
            ("p_value", json!(test.and_then(|test| test.p_value))),
            ("p_adjusted", json!(measure.and_then(|it| it.p_adjusted))),
            ("effect", json!(measure.map(|it| it.effect))),
            ("sessions_a", json!(measure.map(|it| it.sessions_a))),
            ("sessions_b", json!(measure.map(|it| it.sessions_b))),
        ];
        let named = |(name, value): (&str, Value)| (name.to_owned(), value);
        first
            .into_iter()
            .map(named)
            .chain(ends(test.and_then(|test| test.interval)))
            .chain(last.into_iter().map(named))
            .collect()
    };
    let over_all_tasks = [contrast.a.task_mean, contrast.b.task_mean];
    let means = contrast.paired.as_ref().map_or(over_all_tasks, |paired| paired.means.map(Some));
    let of_score = contrast.paired.as_ref().map(|paired| paired.test).or(contrast.unpaired);
    let outcomes = contrast.outcomes.iter().map(|it| (format!("outcome_{}", it.column), it));
    let measures = contrast
        .measures
        .iter()
        .map(|it| (it.column.clone(), it))
        .chain(outcomes)
        .map(|(name, it)| row(&name, [Some(it.a), Some(it.b)], Some(it.test), Some(it)));
    [row("score", means, of_score, None)].into_iter().chain(measures).collect()
}

fn ends(interval: Option<[f64; 2]>) -> [(String, Value); 2] {
    [
        ("interval_low".into(), json!(interval.map(|[low, _]| low))),
        ("interval_high".into(), json!(interval.map(|[_, high]| high))),
    ]
}
