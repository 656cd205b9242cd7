//! Reduces events as they stream past, so that memory follows the number of sessions and not of events.

use foldhash::HashMap;
use itertools::Itertools;

use super::family::{Link, id_hash};
use crate::analysis::behaviour::follower::{Behaviour, Follower};
use crate::analysis::behaviour::prices::Pricer;
use crate::model::vocabulary::{REVIEW_COMPLETED, SUBTASK_FAILED, SUBTASK_SUCCESS, WORKER_SPAWNED, is_real_id};
use crate::model::{ColumnType, Event, Fact, Source, TokenCounts, add_tokens};

/// The columns of `events` that a count can go by. Of an exit code, only whether it is 0 is kept.
pub const COUNTED_BY: [(&str, ColumnType); 6] = [
    ("event_type", ColumnType::Text),
    ("subtype", ColumnType::Text),
    ("status", ColumnType::Text),
    ("action", ColumnType::Text),
    ("layer", ColumnType::Text),
    ("exit_code", ColumnType::Integer),
];

/// A fragment, and the number of a label.
type Key = (u32, u32);

/// A shard's events, reduced.
#[derive(Default)]
pub struct Tallied {
    /// Each distinct combination of [`COUNTED_BY`].
    pub kinds: Vec<[Option<String>; 6]>,
    /// How many events each fragment has of each of those.
    pub counts: Vec<(Key, i64)>,
    pub models: Vec<[Option<String>; 1]>,
    /// The tokens that each fragment spent on each of those.
    pub usage: Vec<(Key, TokenCounts)>,
    /// Sorted by id.
    pub links: Vec<Link>,
    /// By fragment. Those at the end that have no events are left out.
    pub behaviours: Vec<Behaviour>,
}

impl Tallied {
    /// Forgets the other fragments.
    pub fn retain(&mut self, stays: impl Fn(u32) -> bool) {
        self.counts.retain(|((fragment, _), _)| stays(*fragment));
        self.usage.retain(|((fragment, _), _)| stays(*fragment));
        self.links.retain(|link| stays(link.holder));
    }
}

/// Numbers the distinct combinations of some strings.
struct Labels<const N: usize> {
    numbers: HashMap<Vec<u8>, u32>,
    values: Vec<[Option<String>; N]>,
    scratch: Vec<u8>,
}

impl<const N: usize> Labels<N> {
    fn new() -> Self {
        Self { numbers: HashMap::default(), values: Vec::new(), scratch: Vec::new() }
    }

    #[inline]
    fn number_of(&mut self, label: [Option<&str>; N]) -> u32 {
        self.scratch.clear();
        for part in label {
            if let Some(text) = part {
                self.scratch.extend_from_slice(text.as_bytes());
            }
            // Neither byte occurs in UTF-8.
            self.scratch.push(if part.is_some() { 0xff } else { 0xfe });
        }
        self.numbers.get(&self.scratch).copied().unwrap_or_else(|| {
            self.numbers.insert(self.scratch.clone(), self.values.len() as u32);
            self.values.push(label.map(|part| part.map(str::to_owned)));
            self.values.len() as u32 - 1
        })
    }
}

pub struct Tally {
    linking_sources: Vec<&'static str>,
    kinds: Labels<6>,
    counts: HashMap<Key, i64>,
    models: Labels<1>,
    usage: HashMap<Key, TokenCounts>,
    followers: Vec<Follower>,
    pricer: Pricer,
    /// The ids of the fragment being read, which are moved to `links` when another fragment's event comes.
    open_links: HashMap<u64, Link>,
    open_fragment: u32,
    links: Vec<Link>,
}

impl Tally {
    /// The columns that a tally looks at, beside the tokens and what a [`Follower`] does.
    pub const COLUMNS: [&str; 5] = ["fragment", "source", "epic_id", "task_id", "linked_ids"];

    pub fn new(sources: Vec<&'static Source>, pricer: Pricer) -> Self {
        Self {
            linking_sources: sources
                .iter()
                .filter(|source| source.records(Fact::SharedIds))
                .map(|source| source.name)
                .collect(),
            kinds: Labels::new(),
            counts: HashMap::default(),
            models: Labels::new(),
            usage: HashMap::default(),
            followers: Vec::new(),
            pricer,
            open_links: HashMap::default(),
            open_fragment: 0,
            links: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, event: &Event) {
        let fragment = event.fragment.unwrap_or(0) as u32;
        let exit_code = event.exit_code.map(|code| if code == 0 { "0" } else { "1" });
        let kind = [event.event_type, event.subtype, event.status, event.action, event.layer, exit_code];
        *self.counts.entry((fragment, self.kinds.number_of(kind))).or_default() += 1;
        if event.tokens().iter().any(Option::is_some)
            || event.cost_usd.is_some()
            || event.model.is_some() && event.reply.is_some()
        {
            // The agent's model is found from these.
            let model = event.model.filter(|_| !event.is_others_request());
            add_tokens(self.usage.entry((fragment, self.models.number_of([model]))).or_default(), event.tokens());
        }
        if self.followers.len() <= fragment as usize {
            self.followers.resize_with(fragment as usize + 1, Follower::default);
        }
        self.followers[fragment as usize].push(event, &mut self.pricer);
        if event.source.is_some_and(|source| self.linking_sources.contains(&source)) {
            self.link(fragment, event);
        }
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
        self.links.extend(self.open_links.drain().map(|(_, link)| link));
    }

    pub fn finish(mut self) -> Tallied {
        self.close_links();
        self.links.sort_unstable_by_key(|link| link.id);
        self.links.shrink_to_fit();
        Tallied {
            kinds: self.kinds.values,
            counts: self.counts.into_iter().sorted_unstable_by_key(|(key, _)| *key).collect(),
            models: self.models.values,
            usage: self.usage.into_iter().collect(),
            links: self.links,
            behaviours: self.followers.into_iter().map(|follower| follower.finish(&mut self.pricer)).collect(),
        }
    }
}
