//! Reduces events as they stream past, so that memory follows the number of sessions and not of events.

use foldhash::HashMap;
use polars::prelude::*;

use super::family::{Link, id_hash};
use crate::analysis::behaviour::follower::{Behaviour, Follower};
use crate::analysis::behaviour::prices::Pricer;
use crate::analysis::expression::Type;
use crate::analysis::frame::known_sum;
use crate::error::Result;
use crate::model::vocabulary::{REVIEW_COMPLETED, SUBTASK_FAILED, SUBTASK_SUCCESS, WORKER_SPAWNED, is_real_id};
use crate::model::{Event, Fact, Source};

const BATCH_ROWS: usize = 1 << 16;

/// The columns of `events` that a count can go by. Of an exit code, only whether it is 0 is kept.
pub const COUNTED_BY: [(&str, Type); 6] = [
    ("event_type", Type::Text),
    ("subtype", Type::Text),
    ("status", Type::Text),
    ("action", Type::Text),
    ("layer", Type::Text),
    ("exit_code", Type::Integer),
];

/// A shard's events, reduced.
#[derive(Default)]
pub struct Tallied {
    /// Per `fragment` and [`COUNTED_BY`]: `events`, and their `start_time` and `end_time`.
    pub counts: Vec<DataFrame>,
    /// Per `fragment` and `model`: the [`Event::TOKENS`].
    pub usage: Vec<DataFrame>,
    /// Sorted by id.
    pub links: Vec<Link>,
    /// By fragment. Those at the end that have no events are left out.
    pub behaviours: Vec<Behaviour>,
}

impl Tallied {
    /// Forgets the other fragments.
    pub fn retain(&mut self, stays: impl Fn(u32) -> bool) -> Result<()> {
        for frame in self.counts.iter_mut().chain(&mut self.usage) {
            let mask: BooleanChunked = frame.column("fragment")?.u32()?.into_no_null_iter().map(&stays).collect();
            *frame = frame.filter(&mask)?;
        }
        self.links.retain(|link| stays(link.holder));
        Ok(())
    }
}

/// Numbers the distinct combinations of some strings, so that polars can group on one integer.
struct Labels<const N: usize> {
    numbers: HashMap<Vec<u8>, u32>,
    values: Vec<[Option<String>; N]>,
    scratch: Vec<u8>,
}

impl<const N: usize> Labels<N> {
    fn new() -> Self {
        Self { numbers: HashMap::default(), values: Vec::new(), scratch: Vec::new() }
    }

    /// The fragment in the high half and the label in the low.
    #[inline]
    fn key(&mut self, fragment: u32, label: [Option<&str>; N]) -> u64 {
        self.scratch.clear();
        for part in label {
            // Neither byte occurs in UTF-8.
            self.scratch.extend_from_slice(part.map_or(&[0xfe], str::as_bytes));
            self.scratch.push(0xff);
        }
        let number = self.numbers.get(&self.scratch).copied().unwrap_or_else(|| {
            self.numbers.insert(self.scratch.clone(), self.values.len() as u32);
            self.values.push(label.map(|part| part.map(str::to_owned)));
            self.values.len() as u32 - 1
        });
        u64::from(fragment) << 32 | u64::from(number)
    }

    /// Groups a batch by `key`, and turns the key back into a fragment and its strings.
    fn reduce(&self, batch: Vec<Column>, aggregates: &[Expr], names: [&str; N]) -> Result<DataFrame> {
        let mut reduced =
            DataFrame::new_infer_height(batch)?.lazy().group_by_stable([col("key")]).agg(aggregates).collect()?;
        let keys: Vec<u64> = reduced.drop_in_place("key")?.u64()?.into_no_null_iter().collect();
        reduced.with_column(Column::new(
            "fragment".into(),
            keys.iter().map(|key| (key >> 32) as u32).collect::<Vec<_>>(),
        ))?;
        let labels = IdxCa::from_vec("".into(), keys.iter().map(|key| *key as IdxSize).collect());
        for (index, name) in names.into_iter().enumerate() {
            let values: StringChunked = self.values.iter().map(|label| label[index].as_deref()).collect();
            reduced.with_column(values.take(&labels)?.with_name(name.into()).into_column())?;
        }
        Ok(reduced)
    }
}

pub struct Tally {
    linking_sources: Vec<&'static str>,
    kinds: Labels<6>,
    models: Labels<1>,
    kind_keys: Vec<u64>,
    times: Vec<Option<i64>>,
    model_keys: Vec<u64>,
    spent: [Vec<Option<i64>>; 6],
    followers: Vec<Follower>,
    pricer: Pricer,
    /// The ids of the fragment being read, which are moved to `done` when another fragment's event comes.
    open_links: HashMap<u64, Link>,
    open_fragment: u32,
    done: Tallied,
}

impl Tally {
    /// The columns that a tally looks at, beside the tokens and what a [`Follower`] does.
    pub const COLUMNS: [&str; 14] = [
        "fragment",
        "source",
        "timestamp",
        "event_type",
        "subtype",
        "status",
        "action",
        "layer",
        "exit_code",
        "model",
        "reply",
        "epic_id",
        "task_id",
        "linked_ids",
    ];

    pub fn new(sources: Vec<&'static Source>, pricer: Pricer) -> Self {
        Self {
            linking_sources: sources
                .iter()
                .filter(|source| source.records(Fact::SharedIds))
                .map(|source| source.name)
                .collect(),
            kinds: Labels::new(),
            models: Labels::new(),
            kind_keys: Vec::new(),
            times: Vec::new(),
            model_keys: Vec::new(),
            spent: Default::default(),
            followers: Vec::new(),
            pricer,
            open_links: HashMap::default(),
            open_fragment: 0,
            done: Tallied::default(),
        }
    }

    #[inline]
    pub fn push(&mut self, event: &Event) -> Result<()> {
        let fragment = event.fragment.unwrap_or(0) as u32;
        let exit_code = event.exit_code.map(|code| if code == 0 { "0" } else { "1" });
        let kind = [event.event_type, event.subtype, event.status, event.action, event.layer, exit_code];
        self.kind_keys.push(self.kinds.key(fragment, kind));
        self.times.push(event.timestamp);
        if event.tokens().iter().any(Option::is_some)
            || event.cost_usd.is_some()
            || event.model.is_some() && event.reply.is_some()
        {
            self.model_keys.push(self.models.key(fragment, [event.model]));
            self.spent.iter_mut().zip(event.tokens()).for_each(|(column, amount)| column.push(amount));
        }
        if self.followers.len() <= fragment as usize {
            self.followers.resize_with(fragment as usize + 1, Follower::default);
        }
        self.followers[fragment as usize].push(event, &mut self.pricer);
        if event.source.is_some_and(|source| self.linking_sources.contains(&source)) {
            self.link(fragment, event);
        }
        if self.kind_keys.len() >= BATCH_ROWS {
            self.reduce()?;
        }
        Ok(())
    }

    #[inline]
    fn link(&mut self, fragment: u32, event: &Event) {
        if fragment != self.open_fragment {
            self.close_links();
            self.open_fragment = fragment;
        }
        let mut link_to = |id: &str, is_task: bool| {
            let id = id_hash(id);
            let link =
                self.open_links.entry(id).or_insert(Link { id, holder: fragment, results: 0, is_spawned: false });
            if is_task && event.is(WORKER_SPAWNED) {
                link.is_spawned = true;
            } else if is_task
                && [REVIEW_COMPLETED, SUBTASK_SUCCESS, SUBTASK_FAILED].into_iter().any(|kind| event.is(kind))
            {
                link.results = link.results.saturating_add(1);
            }
        };
        // An event that names no task usually has the task's id as its epic.
        let task = event.task_id.or(event.epic_id).filter(|id| is_real_id(id));
        task.into_iter().for_each(|id| link_to(id, true));
        event.shared_ids().filter(|id| Some(*id) != task).for_each(|id| link_to(id, false));
    }

    fn close_links(&mut self) {
        self.done.links.extend(self.open_links.drain().map(|(_, link)| link));
    }

    fn reduce(&mut self) -> Result<()> {
        let keys = |keys: &mut Vec<u64>| UInt64Chunked::from_vec("key".into(), std::mem::take(keys)).into_column();
        let numbers = |name: &str, values: &mut Vec<Option<i64>>| {
            Int64Chunked::from_iter_options(name.into(), values.drain(..)).into_column()
        };
        let batch = vec![keys(&mut self.kind_keys), numbers("time", &mut self.times)];
        let aggregates = [
            len().cast(DataType::Int64).alias("events"),
            col("time").min().alias("start_time"),
            col("time").max().alias("end_time"),
        ];
        let mut counts = self.kinds.reduce(batch, &aggregates, COUNTED_BY.map(|(name, _)| name))?;
        counts.with_column(counts.column("exit_code")?.cast(&DataType::Int64)?)?;
        self.done.counts.push(counts);
        if !self.model_keys.is_empty() {
            let mut batch = vec![keys(&mut self.model_keys)];
            batch.extend(Event::TOKENS.into_iter().zip(&mut self.spent).map(|(name, values)| numbers(name, values)));
            self.done.usage.push(self.models.reduce(batch, &Event::TOKENS.map(known_sum), ["model"])?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Tallied> {
        self.reduce()?;
        self.close_links();
        self.done.links.sort_unstable_by_key(|link| link.id);
        self.done.links.shrink_to_fit();
        self.done.behaviours = self.followers.into_iter().map(|follower| follower.finish(&mut self.pricer)).collect();
        Ok(self.done)
    }
}
