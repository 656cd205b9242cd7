//! Which of a sample's scores is behind its log's headline figure, and what number that score stands for.

use std::cell::{Cell, OnceCell};

use itertools::Itertools;

use crate::json::Json;
use crate::model::Details;
use crate::source::runs::attempt::labels::{describe, headline_reward, score_of};
use crate::source::runs::dialects::owned;

/// Inspect's own metrics, which take a text that they cannot convert as 0.
const MEANS: [&str; 3] = ["accuracy", "mean", "aggregate"];
const SPREADS: [&str; 4] = ["stderr", "bootstrap_stderr", "std", "var"];

pub struct Headline {
    /// A log that names no scorer has the first that scored a sample.
    scorer: OnceCell<String>,
    /// The names that the part of a score with several parts may have, the likeliest first.
    parts: Vec<String>,
    /// The scorer or part that `--map score` names, which comes before the log's own choice.
    mapped: Option<String>,
    counts_text_as_zero: bool,
    counts_missing_as_zero: bool,
    /// The log's headline figure and the number of samples behind it, where that figure can be a mean of their scores.
    recorded: Option<(f64, i64)>,
    /// Some score is a text that Inspect's usual conversion does not know.
    has_other_text: Cell<bool>,
    /// How the epochs of a sample become one score, unless that is by their mean.
    pub reducer: Option<String>,
}

impl Headline {
    /// A log that has ended has its figures in `results`. One that stopped early only has what `eval` declares.
    pub fn new(eval: Json, results: Json, mapped: Option<&str>) -> Self {
        let declared = results.get("headline").or(eval.get("headline_metric"));
        let [scorer, score, metric, reducer] = declared.pick(["scorer", "score", "metric", "reducer"]);
        let is_declared = |figures: &Json| {
            let found = figures.pick(["scorer", "name", "reducer"]);
            [scorer, score, reducer]
                .iter()
                .zip(found)
                .all(|(wanted, found)| !wanted.is_set() || wanted.tag() == found.tag())
        };
        let all_figures = results.get("scores").items();
        let figures =
            all_figures.iter().copied().find(is_declared).or(all_figures.first().copied()).unwrap_or_default();
        let scorers = eval.get("scorers").items();
        let scorer: Option<String> = owned(figures.get("scorer").or(scorer).or(first(&scorers).get("name")));
        let definition = scorers.iter().find(|other| Some(other.get("name").tag()) == scorer.as_deref());
        let defined = eval.get("metrics").or(definition.copied().unwrap_or_default().get("metrics"));
        let defined = if defined.is_array() { first(&defined.items()) } else { defined };

        let computed = figures.get("metrics").members();
        let computed = computed.iter().find(|(name, _)| name == metric.tag()).or(computed.first());
        let computed = computed.map(|(_, metric)| *metric).unwrap_or_default();
        let options = computed.get("params").or(computed.get("options")).or(defined.get("options"));
        let metric = computed.get("name").or(defined.get("name"));
        // Metrics that are given for each part are an object whose keys are the parts.
        let first_defined =
            defined.members().into_iter().map(|(part, _)| part).take(usize::from(!defined.get("name").is_string()));
        let parts = [options.get("key"), figures.get("name"), score].into_iter().filter_map(owned).chain(first_defined);
        let reducer = figures.get("reducer").or(reducer).or(first(&eval.at("config.epochs_reducer").items()));
        let reducer = Some(unqualified(reducer.tag())).filter(|name| !["", "mean"].contains(name));
        let is_spread = SPREADS.contains(&unqualified(metric.tag()));
        let recorded = score_of(computed.get("value")).zip(results.get("completed_samples").integer());
        Self {
            recorded: recorded.filter(|_| mapped.is_none() && reducer.is_none() && !is_spread),
            has_other_text: Cell::default(),
            scorer: scorer.map_or_else(OnceCell::new, OnceCell::from),
            parts: parts.collect(),
            mapped: mapped.map(Into::into),
            counts_text_as_zero: !metric.is_string() || is_spread || MEANS.contains(&unqualified(metric.tag())),
            counts_missing_as_zero: options.get("on_missing").tag() == "zero",
            reducer: reducer.map(Into::into),
        }
    }

    /// Sets the score, and makes each other scorer and part an attribute. The error says why there is no score.
    pub fn set_scores(&self, details: &mut Details, scores: Json) -> Result<(), String> {
        let values = scores.members().into_iter().map(|(scorer, score)| (scorer, score.get("value"))).collect_vec();
        let Some((first_scorer, _)) = values.first() else { return Ok(()) };
        let scorer = self.scorer.get_or_init(|| first_scorer.clone());
        for (name, value) in &values {
            let is_the_score = self.mapped.as_ref().unwrap_or(scorer) == name && number_of(*value).is_some();
            let parts = value.members().into_iter().map(|(part, value)| (format!("{name}_{part}"), value));
            for (name, value) in parts.chain((!is_the_score).then(|| (name.clone(), *value))) {
                match number_of(value) {
                    Some(number) => details.set_attribute(&name, number),
                    None => describe(details, &name, value),
                }
            }
        }
        let value = match &self.mapped {
            Some(mapped) => self.mapped_value(mapped, &values)?,
            None => self.part_of(value_of(scorer, &values).unwrap_or_default())?,
        };
        self.has_other_text.update(|has| has || value.is_string() && number_of(value).is_none());
        details.score = number_of(value).or((value.is_string() && self.counts_text_as_zero).then_some(0.0));
        match details.score {
            None if value.is_set() => {
                Err("it is unscored, since its score is a category or a list, and no number".into())
            }
            _ => Ok(()),
        }
    }

    /// The log's own figure, if the `scores` of all its samples were texts that it must have converted in its own way.
    pub fn contradiction(&self, scores: &[Option<f64>]) -> Option<f64> {
        let (figure, samples) = self.recorded.filter(|_| self.has_other_text.get())?;
        let known = scores.iter().flatten().collect_vec();
        let is_whole = (known.len() as i64..=scores.len() as i64).contains(&samples);
        let mean = known.iter().copied().sum::<f64>() / known.len() as f64;
        (is_whole && (mean - figure).abs() > 1e-6).then_some(figure)
    }

    /// `mapped` is a scorer, a part of any scorer's value, or `scorer.part`.
    fn mapped_value<'a>(&self, mapped: &str, values: &[(String, Json<'a>)]) -> Result<Json<'a>, String> {
        if let Some(value) = value_of(mapped, values) {
            return self.part_of(value);
        }
        let part_in = |(scorer, value): &(String, Json<'a>)| {
            let part = mapped.strip_prefix(scorer.as_str()).and_then(|rest| rest.strip_prefix('.'));
            Some(value.get(part.unwrap_or(mapped))).filter(|value| value.raw().is_some())
        };
        values.iter().find_map(part_in).ok_or_else(|| {
            let scorers = values.iter().map(|(name, _)| format!("`{name}`")).join(", ");
            format!("it is unscored: --map names the score `{mapped}`, and its scorers are {scorers}")
        })
    }

    fn part_of<'a>(&self, value: Json<'a>) -> Result<Json<'a>, String> {
        if !value.is_object() {
            return Ok(value);
        }
        match self.parts.iter().map(|part| value.get(part)).find(|part| part.raw().is_some()) {
            Some(part) if part.is_set() => Ok(part),
            _ if self.counts_missing_as_zero => Ok(Json::trusted("0")),
            Some(null) => Ok(null),
            None => headline_reward(value, None),
        }
    }
}

fn first<'a>(items: &[Json<'a>]) -> Json<'a> {
    items.first().copied().unwrap_or_default()
}

fn value_of<'a>(scorer: &str, values: &[(String, Json<'a>)]) -> Option<Json<'a>> {
    values.iter().find(|(name, _)| name == scorer).map(|(_, value)| *value)
}

fn unqualified(name: &str) -> &str {
    name.trim_start_matches("inspect_ai/")
}

/// The letters stand for correct, partial, incorrect, and no answer.
fn number_of(value: Json) -> Option<f64> {
    match value.tag() {
        "C" => Some(1.0),
        "P" => Some(0.5),
        "I" | "N" => Some(0.0),
        _ => score_of(value),
    }
}
