//! The shape of some traces: whose each span is, and which only repeat the spans below them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::span::{Kind, Piece, Span, SpanKey};
use crate::model::identity;

/// No real trace is deeper, and a damaged one can be a circle.
const DEEPEST: usize = 1000;

pub struct Node {
    pub trace: Arc<str>,
    pub id: Box<str>,
    pub parent: SpanKey,
    pub kind: Kind,
    pub start: Option<i64>,
    conversation: Option<Arc<str>>,
    /// The identity of what its conversation's id is unique in.
    project: i64,
    pub has_usage: bool,
    pub has_messages: bool,
    /// Its model, if its figures show that its input leaves the cache out.
    pub with_cache_apart: Option<Option<Box<str>>>,
    /// For a tool span, the identity of the tool's name.
    tool: Option<i64>,
    /// Its pieces, each with the number of a file that holds it.
    pub pieces: Vec<(usize, Piece)>,
}

impl Node {
    pub fn new(span: &impl Span, file: usize) -> Self {
        let ([trace, id, parent], kind) = (span.ids(), span.kind());
        Self {
            trace: trace.into(),
            id: id.into(),
            parent: identity(&[trace, parent]),
            kind,
            start: span.during()[0],
            conversation: span.conversation().map(Into::into),
            project: identity(&[span.project()]),
            has_usage: !span.usage().is_unknown(),
            has_messages: span.has_messages(),
            with_cache_apart: span.lacks_cache_in_input().then(|| span.model().map(Into::into)),
            tool: (kind == Kind::Tool).then(|| identity(&[&span.request().tool])),
            pieces: vec![(file, span.piece())],
        }
    }

    /// Takes in a further piece or copy of the span. Only its start says what it is, and where.
    fn add(&mut self, mut other: Self) {
        if self.pieces.iter().all(|(_, piece)| *piece == Piece::End) {
            std::mem::swap(self, &mut other);
        }
        (self.has_usage, self.has_messages) =
            (self.has_usage || other.has_usage, self.has_messages || other.has_messages);
        self.conversation = self.conversation.take().or(other.conversation);
        other.pieces.retain(|piece| !self.pieces.contains(piece));
        self.pieces.extend(other.pieces);
    }
}

#[derive(Default)]
pub struct Tree {
    pub nodes: HashMap<SpanKey, Node>,
    /// The agent spans that have a model or a tool of their own. The others only pass a request on.
    working: HashSet<SpanKey>,
    /// The tool spans that run an agent with no span of its own: they have both requests and calls below them.
    agents_in_tools: HashSet<SpanKey>,
    /// By trace, a conversation that is named outside its workers.
    conversations: HashMap<Arc<str>, Arc<str>>,
}

impl Tree {
    pub fn new(spans: impl Iterator<Item = (SpanKey, Node)>) -> Self {
        let mut tree = Self::default();
        for (key, node) in spans {
            match tree.nodes.get_mut(&key) {
                Some(known) => known.add(node),
                None => _ = tree.nodes.insert(key, node),
            }
        }
        tree.keep_projects_apart();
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

    /// An application chooses its conversations' ids, so two projects can use the same.
    fn keep_projects_apart(&mut self) {
        let named = self.nodes.values().filter_map(|node| Some((node.conversation.clone()?, node.project)));
        let known = named.filter(|(_, project)| *project != identity(&[""]));
        let shared: HashSet<Arc<str>> = known.unique().map(|(id, _)| id).duplicates().collect();
        for node in self.nodes.values_mut() {
            if let Some(id) = node.conversation.as_mut().filter(|id| shared.contains(&**id)) {
                *id = format!("{id}@{:08x}", node.project as u32).into();
            }
        }
    }

    /// A span, and then those above it.
    fn lineage(&self, key: SpanKey) -> impl Iterator<Item = (SpanKey, &Node)> {
        let at = |key: SpanKey| Some((key, self.nodes.get(&key)?));
        std::iter::successors(at(key), move |(_, node)| at(node.parent)).take(DEEPEST)
    }

    /// The spans that repeat one below them which passes `test`. A request that a tool makes is not the model's above it.
    pub fn above(&self, test: impl Fn(&Node) -> bool) -> HashSet<SpanKey> {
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

    pub fn is_inside_tool(&self, key: SpanKey, node: &Node) -> bool {
        self.caller_of(key).is_some_and(|(above, caller)| match node.kind {
            Kind::Model => caller.kind == Kind::Tool && !self.agents_in_tools.contains(&above),
            Kind::Tool => caller.tool == node.tool,
            _ => false,
        })
    }

    pub fn is_worker(&self, key: SpanKey) -> bool {
        let is_agent = self.nodes.get(&key).is_some_and(|node| node.kind == Kind::Agent);
        is_agent && self.lineage(key).skip(1).any(|(above, _)| self.working.contains(&above))
            || self.agents_in_tools.contains(&key)
    }

    pub fn session_of(&self, key: SpanKey, depth: usize) -> Arc<str> {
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
