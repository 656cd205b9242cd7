//! The sessions that statistics are about, each with the score that it counts as.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::rate::Observed;
use super::spend::Spend;
use crate::analysis::behaviour::Dollars;
use crate::analysis::columns::tables::can_record;
use crate::analysis::filter::goodness::Goodness;
use crate::analysis::findings::outline::Outline;
use crate::analysis::frame::{FrameExt, by_row, columns, count_rows, is_kind, is_known, is_one_of, is_zero, known_sum};
use crate::analysis::stats::overview::cost_notes;
use crate::analysis::{Note, Population, Tables, Unit, Verdicts};
use crate::error::{Error, ErrorCode, Result};
use crate::model::vocabulary::problem;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, USER_MESSAGE};
use crate::model::{EPOCH_REDUCER, Event, Fact, Text, UNFINISHED_RUN};

/// The attempts that a page has room for, which keeps it under 10 MB whatever they hold.
pub const MOST_ON_A_PAGE: usize = 2000;
/// How much of a message an opened session shows.
const EXCERPT: i64 = 400;
/// What a worker spends on behalf of its attempt.
const SPENT: [&str; 8] = {
    let [input, output, cache_read, cache_write, reasoning, generated] = Event::TOKENS;
    [input, output, cache_read, cache_write, reasoning, generated, "priced_cost_usd", "unpriced_requests"]
};

/// How a session without a score is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Unscored {
    /// As a failure with the score 0.
    Zero,
    /// Not at all.
    Skip,
}

#[derive(Debug, Clone)]
pub struct Attempt {
    pub source: Text,
    pub session_id: Text,
    pub run: Option<Text>,
    pub task: Option<Text>,
    /// A number that the attempts at one task share. A session with no task has one of its own.
    pub cluster: usize,
    pub number: Option<i64>,
    pub score: Option<f64>,
    /// The score, or 0 where the lack of one counts so.
    pub counts_as: Option<f64>,
    /// Absent if it does not count, or if its score does not say.
    pub success: Option<bool>,
    /// The name of its run's reducer, unless that is the mean.
    pub reducer: Option<Text>,
    pub ending: Option<Text>,
    pub outcome: Option<Text>,
    pub tool_calls: Option<i64>,
    pub spend: Spend,
    pub file: Text,
    pub prompt: Option<Text>,
    pub answer: Option<Text>,
    /// What the conditions of a rate say of it.
    pub observed: Observed,
    /// Its steps, if a page shows it.
    pub outline: Option<Arc<Outline>>,
}

pub struct Attempts {
    /// A row for each of `list`.
    pub frame: DataFrame,
    pub list: Vec<Arc<Attempt>>,
    pub unit: Unit,
    pub unscored: Option<Unscored>,
    /// What a reader must know of the sessions that are not here.
    pub notes: Vec<Note>,
}

impl Attempts {
    /// With `events`, each has the start of its first prompt and of its last reply.
    pub fn new(
        tables: &Tables,
        population: &Population,
        verdicts: &Verdicts,
        unscored: Option<Unscored>,
        events: Option<LazyFrame>,
    ) -> Result<Self> {
        let selected = with_workers_folded(tables, population.unit, verdicts)?;
        let passing = selected.clone().lazy().filter(col("passed"));
        let mut frame = with_excerpts(passing, events).collect()?;
        if frame.height() == 0 && selected.height() > 0 {
            return Err(Error::input(format!("the filter passes no {}", population.unit.noun()))
                .with_code(ErrorCode::NothingPasses)
                .with_hint("`sessift audit` with the same flags says why"));
        }
        let notes = notes_on(&selected, tables, population, verdicts)?;
        let list = list(&frame, unscored)?;
        // What counts as 0 is a failure to a condition and to `--by` too.
        let successes = list.iter().map(|attempt| attempt.success);
        frame.with_column(BooleanChunked::from_iter_options("success".into(), successes).into_column())?;
        Ok(Self { list, frame, unit: population.unit, unscored, notes })
    }

    /// Notes of each what the condition of a rate says, and what the truth is.
    pub fn observe(&mut self, rate: &str, truth: Option<&str>) -> Result<()> {
        let judged = Goodness::new(rate, &self.frame).map_err(|error| error.during("in --rate"))?;
        let truth = truth.map(|truth| Goodness::new(truth, &self.frame)).transpose();
        let truth = truth.map_err(|error| error.during("in --truth"))?;
        let truths = truth.iter().flat_map(|truth| truth.verdicts.iter()).chain(std::iter::repeat(None));
        for (attempt, judged, truth, weight) in
            itertools::izip!(&mut self.list, judged.verdicts.iter(), truths, &judged.weights)
        {
            Arc::make_mut(attempt).observed = Observed { judged, truth, weight: weight.map(|weight| weight as f32) };
        }
        Ok(())
    }

    /// The rows of those that a page shows: every attempt at the first tasks.
    pub fn on_a_page(&self) -> Vec<usize> {
        let by_task = self.list.iter().enumerate().filter_map(|(row, attempt)| Some((attempt.task.as_ref()?, row)));
        let by_task = by_task.sorted().collect_vec();
        let last = by_task.get(MOST_ON_A_PAGE - 1).map(|(task, _)| *task);
        by_task.into_iter().take_while(|(task, _)| last.is_none_or(|last| *task <= last)).map(|(_, row)| row).collect()
    }
}

/// What a reader must know of the sessions that the figures leave out. `selected` has its workers folded.
pub(super) fn notes_on(
    selected: &DataFrame,
    tables: &Tables,
    population: &Population,
    verdicts: &Verdicts,
) -> Result<Vec<Note>> {
    let (mut notes, unit) = (Vec::new(), population.unit);
    if let left_out @ 1.. = count_rows(selected, col("passed").not())? as usize {
        notes.push(Note::FilteredOut { left_out, selected: selected.height(), unit });
    }
    if let workers @ 1.. = verdicts.judged.height() - selected.height() {
        notes.push(Note::WorkersFolded(workers));
    }
    let unfinished = format!("attr_{UNFINISHED_RUN}");
    if selected.column(&unfinished).is_ok()
        && let count @ 1.. = count_rows(selected, col("passed").and(is_known(&unfinished)))?
    {
        notes.push(Note::UnfinishedRun(count as usize, unit));
    }
    if let bad @ 1.. = count_rows(&tables.problems, is_one_of("kind", &[problem::BAD_SCORE]))? {
        notes.push(Note::BadScores(bad));
    }
    notes.extend(cost_notes(population.passing_members(verdicts.lazy()))?);
    Ok(notes)
}

/// In a benchmark a worker is no attempt of its own, and what it spends is spent by the attempt.
pub(super) fn with_workers_folded(tables: &Tables, unit: Unit, verdicts: &Verdicts) -> Result<DataFrame> {
    let is_worker = || can_record(&tables.sources, Fact::Attempts).and(col("is_child"));
    if unit == Unit::Family || count_rows(&tables.sessions, is_worker())? == 0 {
        return Ok(verdicts.judged.clone());
    }
    let keys = ["source", "family_id"];
    let total = |name: &str| format!("family_{name}");
    let of_runs = tables.sessions.clone().lazy().filter(can_record(&tables.sources, Fact::Attempts));
    let is_head = || col("session_id").eq(col("family_id"));
    let folded = SPENT
        .map(|name| when(is_head()).then(coalesce(&[col(total(name)), col(name)])).otherwise(col(name)).alias(name));
    Ok(verdicts
        .lazy()
        .look_up(of_runs, &keys, SPENT.map(|name| known_sum(name).alias(total(name))))
        .look_up(verdicts.lazy().filter(is_head()), &keys, [len().alias("heads")])
        .filter(is_worker().not().or(col("heads").is_null()))
        .with_columns(folded)
        .with_columns([
            when(is_zero("unpriced_requests")).then(col("priced_cost_usd")).otherwise(lit(NULL)).alias("cost_usd"),
            when(is_head().and(can_record(&tables.sources, Fact::Attempts)))
                .then(col("family_unpriced_models"))
                .otherwise(col("unpriced_models"))
                .alias("unpriced_models"),
        ])
        .select(columns(verdicts.judged.columns().iter().map(|column| column.name().as_str())))
        .collect()?)
}

fn with_excerpts(sessions: LazyFrame, events: Option<LazyFrame>) -> LazyFrame {
    let Some(events) = events else {
        return sessions.with_columns(["prompt", "answer"].map(|name| lit(NULL).cast(DataType::String).alias(name)));
    };
    let keys = ["source", "session_id"];
    let messages_of = |kind| {
        let excerpt = col("text").str().head(lit(EXCERPT));
        events
            .clone()
            .filter(is_kind(kind).and(col("text").neq(lit(""))))
            .select([col("source"), col("session_id"), col("seq"), excerpt])
            .order_by(&["seq"])
    };
    sessions.look_up(messages_of(USER_MESSAGE), &keys, [col("text").first().alias("prompt")]).look_up(
        messages_of(ASSISTANT_MESSAGE),
        &keys,
        [col("text").last().alias("answer")],
    )
}

/// The groups share these, and so need no copies.
fn list(frame: &DataFrame, unscored: Option<Unscored>) -> Result<Vec<Arc<Attempt>>> {
    let [source, id, run, task, ending, outcome, file, prompt, answer, unpriced_models] = by_row(
        frame,
        ["source", "session_id", "run", "task", "ending", "outcome", "file", "prompt", "answer", "unpriced_models"],
    )?;
    let [number, tool_calls, input_tokens, output_tokens, unpriced_requests] =
        by_row(frame, ["attempt", "tool_calls", "input_tokens", "output_tokens", "unpriced_requests"])?;
    let [score, priced, success, unscored_as_zero] =
        by_row(frame, ["score", "priced_cost_usd", "success", "unscored_as_zero"])?;
    let reducer = by_row(frame, [&format!("attr_{EPOCH_REDUCER}")]).ok();
    // Most of an attempt's labels are those of many others.
    let mut labels: HashMap<&str, Text> = HashMap::default();
    let mut first_rows: HashMap<&str, usize> = HashMap::default();
    let attempt = |row: usize| {
        let mut label = |text: Option<_>| text.map(|it| labels.entry(it).or_insert_with(|| it.into()).clone());
        let score = score.number(row);
        let is_zero = unscored.map_or(unscored_as_zero.flag(row) == Some(true), |choice| choice == Unscored::Zero);
        Arc::new(Attempt {
            source: label(source.text(row)).unwrap_or_default(),
            session_id: id.text(row).unwrap_or_default().into(),
            run: label(run.text(row)),
            task: label(task.text(row)),
            cluster: task.text(row).map_or(row, |task| *first_rows.entry(task).or_insert(row)),
            number: number.number(row),
            score,
            counts_as: score.or(is_zero.then_some(0.0)),
            success: if score.is_some() { success.flag(row) } else { is_zero.then_some(false) },
            reducer: reducer.as_ref().and_then(|[name]| label(name.text(row))),
            ending: label(ending.text(row)),
            outcome: label(outcome.text(row)),
            tool_calls: tool_calls.number(row),
            spend: Spend {
                input_tokens: input_tokens.number(row),
                output_tokens: output_tokens.number(row),
                priced: priced.number::<f64>(row).map(Dollars::from),
                is_partial: unpriced_requests.number(row) > Some(0_i64),
                unpriced_models: unpriced_models.text(row).iter().flat_map(|it| it.split(", ")).map_into().collect(),
            },
            file: label(file.text(row)).unwrap_or_default(),
            prompt: prompt.text(row).map(Text::from),
            answer: answer.text(row).map(Text::from),
            observed: Observed::default(),
            outline: None,
        })
    };
    Ok((0..frame.height()).map(attempt).collect())
}
