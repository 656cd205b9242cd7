//! The shape of the traces in one folder: whose each span is, and which only repeat the spans below them.
//!
//! A trace is spread over lines and files, children first, so that cannot be known from one pass or one file.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::span::{Kind, Span, spans_in};
use crate::json::Json;
use crate::model::identity;
use crate::source::input::lines::find_in;
use crate::source::{Input, Limits};

/// No real trace is deeper, and a damaged one can be a circle.
const DEEPEST: usize = 1000;

/// The identity of a span's trace and id.
pub type SpanKey = i64;

pub fn key_of(span: &Span) -> SpanKey {
    let [trace, id, _] = span.ids();
    identity(&[trace, id])
}

struct Node {
    trace: Arc<str>,
    parent: SpanKey,
    kind: Kind,
    conversation: Option<Arc<str>>,
    has_usage: bool,
    has_messages: bool,
    /// For a tool span, the identity of the tool's name.
    tool: Option<i64>,
    /// The indexes of the files that hold it.
    files: Vec<usize>,
}

/// What a span is to its session.
#[derive(Clone)]
pub struct Part {
    pub session: Arc<str>,
    pub counts_usage: bool,
    pub counts_messages: bool,
    /// It is a tool's own doing: a request that the tool makes, or its call as a second library records it.
    pub is_inside_tool: bool,
    /// For an agent span below another, or a tool that runs an agent, the session that it starts.
    pub worker: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Session {
    pub parent: Option<Arc<str>>,
    pub has_tool_spans: bool,
    /// By the index of a file, how many of its spans are there.
    pub spans: HashMap<usize, usize>,
}

#[derive(Default)]
pub struct Traces {
    pub files: Vec<Input>,
    /// Only for the spans of models, tools and agents.
    pub parts: HashMap<SpanKey, Part>,
    pub sessions: HashMap<Arc<str>, Session>,
}

impl Traces {
    pub fn load(files: Vec<Input>, limits: Limits) -> Self {
        let tree = Tree::load(&files, limits);
        let mut traces = Self { files, ..Self::default() };
        let (usage_below, messages_below) =
            (tree.above(|node| node.has_usage), tree.above(|node| node.has_messages && node.kind == Kind::Model));
        for (key, node) in tree.nodes.iter().filter(|(_, node)| node.kind != Kind::Other) {
            let own = tree.session_of(*key, 0);
            // A worker's agent span is its parent's record of it.
            let (session, worker) = match tree.is_worker(*key) {
                true => (tree.session_of(node.parent, 0), Some(own)),
                false => (own, None),
            };
            if let Some(worker) = &worker {
                traces.sessions.entry(worker.clone()).or_default().parent = Some(session.clone());
            }
            let known = traces.sessions.entry(session.clone()).or_default();
            known.has_tool_spans |= node.kind == Kind::Tool;
            node.files.iter().for_each(|file| *known.spans.entry(*file).or_default() += 1);
            let (counts_usage, counts_messages) = (!usage_below.contains(key), !messages_below.contains(key));
            let is_inside_tool = tree.is_inside_tool(*key, node);
            traces.parts.insert(*key, Part { session, counts_usage, counts_messages, is_inside_tool, worker });
        }
        traces
    }
}

#[derive(Default)]
struct Tree {
    nodes: HashMap<SpanKey, Node>,
    /// The agent spans that have a model or a tool of their own. The others only pass a request on.
    working: HashSet<SpanKey>,
    /// The tool spans that run an agent with no span of its own: they have both requests and calls below them.
    agents_in_tools: HashSet<SpanKey>,
    /// By trace, a conversation that is named outside its workers.
    conversations: HashMap<Arc<str>, Arc<str>>,
}

impl Tree {
    fn load(files: &[Input], limits: Limits) -> Self {
        let (mut tree, mut texts) = (Self::default(), HashSet::<Arc<str>>::default());
        let mut shared = |text: &str| {
            texts.get(text).cloned().unwrap_or_else(|| {
                let text: Arc<str> = text.into();
                texts.insert(text.clone());
                text
            })
        };
        for (index, file) in files.iter().enumerate() {
            for_each_span(file, limits, |span, _| {
                let [trace, _, parent] = span.ids();
                let node = tree.nodes.entry(key_of(span)).or_insert_with(|| Node {
                    trace: shared(trace),
                    parent: identity(&[trace, parent]),
                    kind: span.kind(),
                    conversation: span.conversation().map(|id| shared(&id)),
                    has_usage: !span.usage().is_unknown(),
                    has_messages: span.has_messages(),
                    tool: (span.kind() == Kind::Tool).then(|| identity(&[&span.tool().unwrap_or_default()])),
                    files: Vec::new(),
                });
                node.files.extend(Some(index).filter(|index| node.files.last() != Some(index)));
            });
        }
        let doers = tree.nodes.iter().filter(|(_, node)| matches!(node.kind, Kind::Model | Kind::Tool));
        tree.working = doers
            .filter_map(|(key, _)| tree.lineage(*key).find(|(_, node)| node.kind == Kind::Agent))
            .map(|(key, _)| key)
            .collect();
        let tools_above = |kind: Kind| -> HashSet<SpanKey> {
            let below = tree.nodes.iter().filter(|(_, node)| node.kind == kind);
            let callers =
                below.filter_map(|(key, node)| tree.caller_of(*key).filter(|(_, caller)| caller.tool != node.tool));
            callers.filter(|(_, caller)| caller.kind == Kind::Tool).map(|(key, _)| key).collect()
        };
        tree.agents_in_tools = &tools_above(Kind::Model) & &tools_above(Kind::Tool);
        let mut conversations: HashMap<Arc<str>, Arc<str>> = HashMap::default();
        for (key, node) in &tree.nodes {
            if let Some(id) =
                node.conversation.as_ref().filter(|_| !tree.lineage(*key).any(|(key, _)| tree.is_worker(key)))
            {
                let least = conversations.entry(node.trace.clone()).or_insert(id.clone());
                *least = id.min(least).clone();
            }
        }
        Self { conversations, ..tree }
    }

    /// A span, and then those above it.
    fn lineage(&self, key: SpanKey) -> impl Iterator<Item = (SpanKey, &Node)> {
        let at = |key: SpanKey| Some((key, self.nodes.get(&key)?));
        std::iter::successors(at(key), move |(_, node)| at(node.parent)).take(DEEPEST)
    }

    /// The spans that repeat one below them which passes `test`. A request that a tool makes is not the model's above it.
    fn above(&self, test: impl Fn(&Node) -> bool) -> HashSet<SpanKey> {
        let mut above = HashSet::default();
        for (key, _) in self.nodes.iter().filter(|(_, node)| test(node)) {
            let mut is_past_tool = false;
            for (key, node) in self.lineage(*key).skip(1) {
                is_past_tool |= node.kind == Kind::Tool;
                above.extend((!is_past_tool || node.kind != Kind::Model).then_some(key));
            }
        }
        above
    }

    /// The nearest tool or agent above a span.
    fn caller_of(&self, key: SpanKey) -> Option<(SpanKey, &Node)> {
        self.lineage(key).skip(1).find(|(_, node)| matches!(node.kind, Kind::Tool | Kind::Agent))
    }

    fn is_inside_tool(&self, key: SpanKey, node: &Node) -> bool {
        self.caller_of(key).is_some_and(|(above, caller)| match node.kind {
            Kind::Model => caller.kind == Kind::Tool && !self.agents_in_tools.contains(&above),
            Kind::Tool => caller.tool == node.tool,
            _ => false,
        })
    }

    fn is_worker(&self, key: SpanKey) -> bool {
        let is_agent = self.nodes.get(&key).is_some_and(|node| node.kind == Kind::Agent);
        is_agent && self.lineage(key).skip(1).any(|(above, _)| self.working.contains(&above))
            || self.agents_in_tools.contains(&key)
    }

    fn session_of(&self, key: SpanKey, depth: usize) -> Arc<str> {
        const MOST_NESTED: usize = 32;
        if let Some((worker, node)) =
            self.lineage(key).find(|(key, _)| self.is_worker(*key)).filter(|_| depth < MOST_NESTED)
        {
            let parent = self.session_of(node.parent, depth + 1);
            let own = node.conversation.clone().filter(|id| !parent.starts_with(&**id));
            return own.unwrap_or_else(|| format!("{parent}/worker-{:08x}", worker as u32).into());
        }
        let named = self.lineage(key).find_map(|(_, node)| node.conversation.clone());
        let trace = self.nodes.get(&key).map(|node| node.trace.clone()).unwrap_or_default();
        named.or_else(|| self.conversations.get(&trace).cloned()).unwrap_or(trace)
    }
}

pub fn for_each_span(file: &Input, limits: Limits, mut visit: impl FnMut(&Span, Json)) {
    find_in(file, limits, |batch| {
        let batch = Json::parse(batch, limits.nesting).unwrap_or_default();
        spans_in(batch).into_iter().for_each(|(_, span, _)| visit(&Span::new(span), span));
        None::<()>
    });
}
