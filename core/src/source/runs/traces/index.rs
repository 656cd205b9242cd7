//! What the files of one folder hold of each session.
//!
//! A trace is spread over lines and files, children first, so that cannot be known from one pass or one file.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::span::{Format, Kind, Piece, Span, SpanKey};
use super::tree::{Node, Tree};
use crate::json::Json;
use crate::source::input::records::for_each_record;
use crate::source::runs::attempt::addresses::conversation_digest;
use crate::source::{Input, Limits};

/// What a span is to its session.
pub struct Part {
    pub session: Arc<str>,
    /// The requests of its session that come before it.
    pub earlier_requests: i64,
    pub counts_usage: bool,
    pub counts_messages: bool,
    /// It is a tool's own doing: a request that the tool makes, or its call as a second library records it.
    pub is_inside_tool: bool,
    /// For an agent span below another, or a tool that runs an agent, the session that it starts.
    pub worker: Option<Arc<str>>,
    /// Its pieces, each with the number of a file that holds it.
    pub pieces: Vec<(usize, Piece)>,
}

#[derive(Default)]
pub struct Session {
    pub parent: Option<Arc<str>>,
    /// In the order of their starts.
    pub spans: Vec<SpanKey>,
    /// What is the same in every copy of it.
    pub digest: i64,
    pub has_tool_spans: bool,
    /// The last span of its own agent, which tells how it ended.
    pub last_agent: Option<SpanKey>,
    /// A writer that leaves the cache out of one request's input does so in all, although only some show it.
    pub models_with_cache_apart: HashSet<Option<Box<str>>>,
    pub is_spread: bool,
}

/// What one file has of one session.
pub struct Share {
    pub pieces: usize,
    /// The places among the session's spans of its first and its last.
    pub places: RangeInclusive<usize>,
}

pub struct Indexed {
    input: Input,
    pub shares: HashMap<Arc<str>, Share>,
    /// Its pieces of the sessions that go on in other files. They are read when one of those needs them.
    texts: OnceLock<HashMap<(SpanKey, Piece), String>>,
}

pub struct Index<F> {
    pub files: Vec<Indexed>,
    numbers: HashMap<PathBuf, usize>,
    /// Only for the spans that give events or describe their session.
    pub parts: HashMap<SpanKey, Part>,
    pub sessions: HashMap<Arc<str>, Session>,
    limits: Limits,
    format: PhantomData<fn() -> F>,
}

impl<F: Format> Index<F> {
    pub fn load(inputs: Vec<Input>, limits: Limits) -> Self {
        let nodes_of = |(number, input): (usize, &Input)| {
            let mut nodes = Vec::new();
            for_each_span::<F>(input, limits, |span, _| nodes.push((span.key(), Node::new(span, number))));
            nodes
        };
        let tree = Tree::new(inputs.iter().enumerate().flat_map(nodes_of));
        let numbers = inputs.iter().map(|input| input.path.clone()).zip(0..).collect();
        let files =
            inputs.into_iter().map(|input| Indexed { input, shares: HashMap::default(), texts: OnceLock::new() });
        let (files, parts, sessions) = (files.collect(), HashMap::default(), HashMap::default());
        let mut index = Self { files, numbers, parts, sessions, limits, format: PhantomData };
        index.add_spans(&tree);
        index
    }

    fn add_spans(&mut self, tree: &Tree) {
        let usage_below = tree.above(|node| node.has_usage);
        let messages_below = tree.above(|node| node.has_messages && node.kind == Kind::Model);
        let traced: HashSet<&str> =
            tree.nodes.values().filter(|node| node.kind > Kind::Note).map(|node| &*node.trace).collect();
        let telling = tree.nodes.iter().filter(|(_, node)| node.kind != Kind::Other && traced.contains(&*node.trace));
        let mut requests: HashMap<Arc<str>, i64> = HashMap::default();
        for (key, node) in
            telling.sorted_by_key(|(_, node)| (node.start, node.kind != Kind::Agent, &node.trace, &node.id))
        {
            let own = tree.session_of(*key, 0);
            // A worker's agent span is its parent's record of it.
            let (id, worker) = match tree.is_worker(*key) {
                true => (tree.session_of(node.parent, 0), Some(own)),
                false => (own, None),
            };
            if let Some(worker) = &worker {
                self.sessions.entry(worker.clone()).or_default().parent = Some(id.clone());
            }
            self.add_to_session(&id, *key, node, worker.is_some());
            let requests = requests.entry(id.clone()).or_default();
            let part = Part {
                session: id,
                earlier_requests: *requests,
                counts_usage: !usage_below.contains(key),
                counts_messages: !messages_below.contains(key),
                is_inside_tool: tree.is_inside_tool(*key, node),
                worker,
                pieces: node.pieces.clone(),
            };
            *requests += i64::from(node.kind == Kind::Model);
            self.parts.insert(*key, part);
        }
    }

    fn add_to_session(&mut self, id: &Arc<str>, key: SpanKey, node: &Node, is_worker: bool) {
        let session = self.sessions.entry(id.clone()).or_default();
        let place = session.spans.len();
        if place == 0 {
            session.digest = conversation_digest(id, &node.trace);
        }
        session.spans.push(key);
        session.has_tool_spans |= node.kind == Kind::Tool;
        session.last_agent = Some(key).filter(|_| node.kind == Kind::Agent && !is_worker).or(session.last_agent);
        session.models_with_cache_apart.extend(node.with_cache_apart.clone());
        for (file, _) in &node.pieces {
            let share =
                self.files[*file].shares.entry(id.clone()).or_insert(Share { pieces: 0, places: place..=place });
            session.is_spread |= *share.places.start() > 0 || *file != node.pieces[0].0;
            *share = Share { pieces: share.pieces + 1, places: *share.places.start()..=place };
        }
    }

    pub fn number_of(&self, path: &Path) -> Option<usize> {
        self.numbers.get(path).copied()
    }

    /// The JSON of a piece that the file of this number has of a session that is spread over several.
    pub fn text_of(&self, file: usize, key: SpanKey, piece: Piece) -> Option<&str> {
        let Indexed { input, texts, .. } = &self.files[file];
        let load = || {
            let mut texts = HashMap::default();
            for_each_span::<F>(input, self.limits, |span, json| {
                if self.parts.get(&span.key()).is_some_and(|part| self.sessions[&part.session].is_spread) {
                    texts.insert((span.key(), span.piece()), json.raw().unwrap_or_default().to_owned());
                }
            });
            texts
        };
        texts.get_or_init(load).get(&(key, piece)).map(String::as_str)
    }
}

fn for_each_span<F: Format>(file: &Input, limits: Limits, mut visit: impl FnMut(&F::Span<'_>, Json)) {
    for_each_record(file, limits, |record| {
        F::spans_in(record).into_iter().flatten().for_each(|found| visit(&F::span(found.json), found.json));
        true
    });
}
