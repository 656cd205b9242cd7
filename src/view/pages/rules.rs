//! The rules as the filter's page lists them, each with what it does and the histogram of its column.

use itertools::{Itertools, izip};
use minijinja::{Value, context};

use super::Page;
use crate::analysis::filter::bound::{Bound, rounded};
use crate::analysis::filter::draft::{DraftRule, Fate};
use crate::analysis::stats::histogram::Histogram;
use crate::error::Result;
use crate::view::state::own_text;
use crate::wording::{counted, grouped};

pub fn all(page: &Page) -> Result<Vec<Value>> {
    page.state.rules().iter().zip(&page.fates).map(|(rule, fate)| one(page, rule, fate)).collect()
}

fn one(page: &Page, rule: &DraftRule, fate: &Fate) -> Result<Value> {
    let built_in = rule.built_in().filter(|_| !rule.is_movable());
    let mut shown = context! {
        name => own_text(&rule.name),
        text => own_text(&rule.text),
        same => page.state.same_as(rule),
        is_on => rule.is_on,
        is_movable => rule.is_movable(),
        has_number => built_in.is_some_and(|it| it.has_threshold() || it.has_share()),
        help => built_in.map(|it| it.help()),
    };
    match fate {
        Fate::Unused => {}
        Fate::Mistaken(error) => {
            // It stands beside the rule, so it need not say which.
            let message = error.to_string();
            let message =
                message.strip_prefix("in the rule `").and_then(|it| it.split_once("`: ")).map_or(&*message, |it| it.1);
            shown = context! { mistake => message, hint => error.hint(), ..shown };
        }
        Fate::Applied(name) => {
            let index = page.judged.verdicts.index_of(name)?;
            shown = context! { effect => effect(page, index), histogram => histogram(page, index), ..shown };
        }
    }
    Ok(shown)
}

fn effect(page: &Page, index: usize) -> Value {
    let (step, all) = (&page.judged.cascade[index], page.judged.strata.len().max(1) as f64);
    let count = |sessions, show| page.count(sessions, &[("show", show), ("by", &step.rule)]);
    let percent = |sessions: u64| (sessions as f64 / all * 1e4).round() / 1e2;
    context! {
        dropped => count(step.dropped, "dropped"),
        left => count(step.remaining, "left"),
        unknown => (step.not_recorded > 0).then(|| count(step.not_recorded, "unknown")),
        lengths => [step.remaining, step.dropped].map(percent),
    }
}

/// Of the sessions that reach a rule which holds one column against a number.
fn histogram(page: &Page, index: usize) -> Option<Value> {
    let (judged, rule) = (&page.judged, &page.judged.verdicts.rules[index]);
    let bound = Bound::of(&rule.condition)?;
    let (values, is_whole) = bound.values_in(judged.frame())?;
    let is_kept = judged.strata.iter().map(|stratum| (*stratum >= index as u32).then_some(*stratum > index as u32));
    let histogram = Histogram::new(&values, is_whole, is_kept)?;
    let (bins, column) = (histogram.bins.len(), &bound.column);
    let tallest = histogram.bins.iter().map(|[kept, dropped]| kept + dropped).max().unwrap_or(0).max(1) as f64;
    let bars = izip!(0.., &histogram.bins).map(|(bin, [kept, dropped])| {
        let from = (bin > 0).then(|| format!("{column} >= {}", histogram.edge(bin)));
        let to = (bin + 1 < bins).then(|| format!("{column} < {}", histogram.edge(bin + 1)));
        let range = Some(from.into_iter().chain(to).join(" AND ")).filter(|it| !it.is_empty());
        let range = range.unwrap_or_else(|| format!("{column} IS NOT NULL"));
        context! {
            title => format!("{range}: {}, {} dropped", counted(kept + dropped, page.noun()), grouped(*dropped)),
            href => (kept + dropped > 0).then(|| page.state.link("sessions", &[("show", "entered"), ("by", &rule.name), ("where", &range)])),
            heights => [kept, dropped].map(|count| (*count as f64 / tallest * 100.0).ceil()),
        }
    });
    let step = rounded(histogram.width / 10.0, 1);
    Some(context! {
        bars => bars.collect::<Value>(),
        column,
        start => own_text(&bound.start),
        value => bound.value.to_string(),
        least => histogram.start.to_string(),
        most => histogram.edge(bins).to_string(),
        step => (if is_whole { step.floor().max(1.0) } else { step }).to_string(),
    })
}
