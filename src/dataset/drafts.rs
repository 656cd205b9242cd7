//! Cuts a case into rows for a trainer, or for a model to be tested on.

use itertools::{Itertools, izip};
use serde_json::{Value, json};

use super::case::Case;
use super::conversation::{
    Conversation, Gap, Reference, Reply, Tools, Turn, Unanswered, Untrained, alternating_turns, estimated_tokens,
    opening, with_one_call_each,
};
use super::lengths::{Fit, Misfit};
use super::output::checks::RowChecks;
use super::output::ledger::{Label, Omission, Part, Reason};
use super::shape::{Cut, Shape};
use crate::choice::Choice;
use crate::error::Result;
use crate::masking::Masker;
use crate::model::{Fact, Voice, identity};

/// One context of one session, with the rows that are made of it. Steps share their turns, which are masked once.
#[derive(Clone)]
pub struct Draft {
    /// The session's, which may be a member of the case's family.
    pub label: Label,
    pub metadata: Value,
    pub turns: Vec<Turn>,
    pub tools: Tools,
    reference: Option<Reference>,
    rows: Vec<Row>,
}

#[derive(Clone, Copy)]
struct Row {
    part: Part,
    /// How many of the turns it has.
    turns: usize,
    tokens: u64,
    is_truncated: bool,
}

/// One row, masked.
pub struct Example<'a> {
    pub label: Label,
    pub id: String,
    pub metadata: Value,
    pub input: &'a [Turn],
    pub tools: &'a Tools,
    pub goal: Goal<'a>,
}

pub enum Goal<'a> {
    /// The input is itself what is to be learnt.
    None,
    Reply(&'a Reply),
    Outcome(&'a Reference),
}

impl Case<'_> {
    /// Makes its drafts. A step's tokens are an estimate so far, and any other row's are not counted yet.
    pub(super) fn cut_into_drafts(&mut self) {
        if self.conversations.is_empty() {
            self.omissions.push(self.plan.label(0).omitted(Reason::NoMessages));
        }
        let (mut drafts, mut omissions) = (Vec::new(), Vec::new());
        for conversation in self.conversations_in_use() {
            let label = self.label_of(conversation);
            let mut leave_out = |reason, part| omissions.push(Omission { part, ..label.omitted(reason) });
            drafts.extend(self.cut_up(conversation, &mut leave_out));
        }
        self.omissions.append(&mut omissions);
        // They have their own copy of every turn.
        (self.drafts, self.conversations) = (drafts, Vec::new());
    }

    /// Counts the tokens of its rows, and keeps those that fit and, of steps, are sampled.
    pub(super) fn keep_rows_that_fit(&mut self) {
        let (shape, mut drafts) = (self.shape, std::mem::take(&mut self.drafts));
        for drafts in drafts.chunk_by_mut(|a, b| a.label.session_id == b.label.session_id) {
            let label = drafts[0].label.clone();
            let rows = drafts
                .iter_mut()
                .enumerate()
                .flat_map(|(place, draft)| draft.rows.drain(..).map(move |row| (place, row)));
            // Counting is slow, so steps are tried in the order of the sample, and only until it is full.
            let mut rows = rows.collect_vec();
            rows.sort_by_cached_key(|(_, row)| shape.steps.map(|_| self.priority_of(&label.session_id, row)));
            let (mut places_left, mut left_out) = (shape.steps.unwrap_or(usize::MAX), Vec::new());
            let mut too_long_from = vec![usize::MAX; drafts.len()];
            for (place, row) in rows {
                let draft = &mut drafts[place];
                let is_too_long = row.turns >= too_long_from[place];
                if is_too_long || places_left == 0 {
                    let is_too_long = is_too_long || shape.tokenizer.is_none() && shape.admit(row.tokens).is_err();
                    left_out.push((if is_too_long { Reason::TooLong } else { Reason::NotSampled }, row.part));
                    continue;
                }
                match draft.measured(row, shape) {
                    Ok(row) => {
                        self.saw_length(row.tokens);
                        draft.rows.push(row);
                        places_left -= 1;
                    }
                    Err(misfit) => {
                        if misfit.reason == Reason::TooLong {
                            too_long_from[place] = row.turns;
                        }
                        left_out.push((self.reason_for(misfit), row.part));
                    }
                }
            }
            left_out.sort_by_key(|(reason, part)| (*reason != Reason::TooLong, part.number()));
            self.omissions
                .extend(left_out.into_iter().map(|(reason, part)| Omission { part, ..label.omitted(reason) }));
        }
        drafts.retain(|draft| !draft.rows.is_empty());
        for draft in &mut drafts {
            draft.rows.sort_by_key(|row| row.turns);
            draft.turns.truncate(draft.rows.last().map_or(0, |row| row.turns));
        }
        self.drafts = drafts;
    }

    pub fn examples(&self) -> impl Iterator<Item = Example<'_>> {
        self.drafts.iter().flat_map(|draft| draft.rows.iter().map(|row| draft.example(*row, self.shape)))
    }

    /// A family has one request and is one attempt: its head's.
    fn conversations_in_use(&self) -> &[Conversation<'_>] {
        match self.shape.cut {
            Cut::Opening | Cut::Attempt => &self.conversations[..self.conversations.len().min(1)],
            _ => &self.conversations,
        }
    }

    fn label_of(&self, conversation: &Conversation) -> Label {
        Label { session_id: conversation.session_id.into(), ..self.plan.label(0) }
    }

    fn priority_of(&self, session_id: &str, row: &Row) -> i64 {
        let (seed, number) = (self.shape.seed.to_string(), row.part.number().to_string());
        identity(&[&seed, &self.plan.source, session_id, &number])
    }

    fn cut_up(&self, conversation: &Conversation, leave_out: &mut dyn FnMut(Reason, Part)) -> Vec<Draft> {
        let contexts = conversation.contexts();
        let tools = conversation.tools_in(&contexts);
        let (is_divided, mut drafts, mut steps) = (contexts.len() > 1, Vec::new(), 0);
        for (number, context, tools) in izip!(1.., contexts, tools) {
            let part = if is_divided { Part::Context(number) } else { Part::Whole };
            let unanswered = if self.shape.is_for_templates { Unanswered::Keep } else { Unanswered::Drop };
            let mut turns = alternating_turns(context.turns, unanswered);
            if self.shape.one_call_per_turn {
                turns = with_one_call_each(turns);
            }
            let mut draft = Draft {
                label: self.label_of(conversation),
                metadata: self.metadata_of(conversation, number),
                turns,
                tools,
                reference: None,
                rows: Vec::new(),
            };
            let outcome = match self.shape.cut {
                Cut::Opening if number > 1 => break,
                _ if number == 1 && conversation.has_inherited => Err((Reason::InheritedContext, part)),
                Cut::Opening => self.cut_to_opening(&mut draft, conversation).map_err(|reason| (reason, Part::Whole)),
                Cut::Attempt if number > 1 => Err((Reason::LaterContext, part)),
                _ if !context.is_recorded => Err((Reason::ContextNotRecorded, part)),
                Cut::Steps => draft.cut_into_steps(&mut steps, leave_out).map_err(|reason| (reason, part)),
                _ => draft.cut_to_last_reply(part, self.shape).map_err(|reason| (reason, part)),
            };
            match outcome {
                Ok(()) => drafts.push(draft),
                Err((reason, part)) => leave_out(reason, part),
            }
        }
        drafts
    }

    fn cut_to_opening(&self, draft: &mut Draft, conversation: &Conversation) -> Result<(), Reason> {
        let (facts, is_dialogue) = (&self.plan.facts, conversation.briefing.has_simulated_user);
        let is_attempt = self.source.records(Fact::Attempts) && facts.task.is_some() && !is_dialogue;
        let reference = Reference::new(conversation, is_attempt, facts.success, facts.project.as_deref());
        if let Some(gap) = draft.turns.iter().find_map(Turn::reply).and_then(|first| first.follows_gap) {
            return Err(gap.into());
        }
        draft.turns = opening(std::mem::take(&mut draft.turns), !reference.targets.is_empty());
        if draft.turns.is_empty() {
            return Err(Reason::NoRequest);
        }
        // A benchmark judges its tasks itself, so their prompts are of use without one.
        if reference.as_texts().is_empty() && !is_attempt {
            return Err(Reason::NoReference);
        }
        (draft.reference, draft.tools) = (Some(reference), Tools::default());
        draft.rows.push(Row::new(Part::Whole, draft.turns.len()));
        Ok(())
    }

    /// Unknown facts are left out, since loaders that guess types from the first rows fail on a late non-null.
    fn metadata_of(&self, conversation: &Conversation, context: usize) -> Value {
        let (plan, facts) = (self.plan, &self.plan.facts);
        let mut metadata =
            json!({"source": plan.source, "session_id": conversation.session_id, "family_id": plan.family_id});
        let mut known = vec![("task", json!(facts.task))];
        if conversation.session_id == plan.session_id {
            known.extend([("model", json!(facts.model)), ("score", json!(facts.score))]);
        }
        if self.shape.cut == Cut::Opening {
            let commit = &conversation.briefing.commit;
            known.extend([
                ("project", json!(facts.project)),
                ("git_branch", json!(facts.git_branch)),
                ("git_commit", json!(commit)),
            ]);
        } else {
            known.extend([("context", context.into()), ("actions", json!(conversation.actions()))]);
        }
        known.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| metadata[key] = value);
        metadata
    }
}

impl Row {
    fn new(part: Part, turns: usize) -> Self {
        Self { part, turns, tokens: 0, is_truncated: false }
    }
}

/// Readies turns that are all to be trained on, or says why they cannot be.
pub fn mark_for_training(turns: &mut [Turn], shape: &Shape) -> Result<(), Reason> {
    // A reply that a compaction kept was taught in its own context, and one in a prompt is not this model's.
    let copies = turns.iter_mut().filter_map(Turn::reply_mut).filter(|reply| reply.seq.is_none() || reply.is_given);
    copies.filter(|_| shape.mask_as.is_some()).for_each(|copy| copy.untrained = Some(Untrained::Masked));
    let replies = || turns.iter().filter_map(Turn::reply);
    if let Some(gap) = replies().find_map(|reply| reply.follows_gap) {
        return Err(gap.into());
    }
    let untrained = replies().find_map(|reply| reply.untrained);
    if let Some(why) = untrained.filter(|_| shape.mask_as.is_none() || replies().all(|reply| reply.untrained.is_some()))
    {
        return Err(why.into());
    }
    let key = shape.mask_as.filter(|_| shape.always_has_key || untrained.is_some()).map(Choice::name);
    turns.iter_mut().filter_map(Turn::reply_mut).for_each(|reply| reply.weight_key = key);
    Ok(())
}

impl From<Gap> for Reason {
    fn from(gap: Gap) -> Self {
        match gap {
            Gap::Media => Self::Media,
            Gap::Result => Self::UnrecordedResult,
            Gap::Unread => Self::UnreadMessage,
        }
    }
}

impl From<Untrained> for Reason {
    fn from(why: Untrained) -> Self {
        match why {
            Untrained::Masked => Self::MaskedTurn,
            Untrained::Malformed => Self::MalformedReply,
        }
    }
}

impl Draft {
    /// A prompt that got no reply teaches nothing.
    fn cut_to_last_reply(&mut self, part: Part, shape: &Shape) -> Result<(), Reason> {
        let last = self.turns.iter().rposition(|turn| turn.reply().is_some_and(|reply| reply.seq.is_some()));
        self.turns.truncate(last.ok_or(Reason::NoReply)? + 1);
        // Some templates refuse a row in which nothing was asked.
        self.turns.iter().find(|turn| turn.is_from(Voice::User)).ok_or(Reason::NoRequest)?;
        mark_for_training(&mut self.turns, shape)?;
        self.rows.push(Row::new(part, self.turns.len()));
        Ok(())
    }

    /// `steps` counts on from the session's earlier contexts.
    fn cut_into_steps(&mut self, steps: &mut usize, leave_out: &mut dyn FnMut(Reason, Part)) -> Result<(), Reason> {
        let (mut bytes, mut is_asked, mut gap, earlier) = (self.tools.bytes(), false, None, *steps);
        for (index, turn) in self.turns.iter().enumerate() {
            bytes += turn.bytes();
            is_asked |= turn.is_from(Voice::User);
            gap = gap.or(turn.reply().and_then(|reply| reply.follows_gap));
            let Some(reply) = turn.reply().filter(|reply| is_asked && !reply.is_altered && !reply.is_given) else {
                continue;
            };
            *steps += 1;
            if let Some(reason) = gap.map(Reason::from).or(reply.untrained.map(Reason::from)) {
                leave_out(reason, Part::Step(*steps));
                continue;
            }
            // A step ends before the results of its calls.
            let results: usize = reply.calls.iter().map(|call| call.result_text().len()).sum();
            self.rows
                .push(Row { tokens: estimated_tokens(bytes - results), ..Row::new(Part::Step(*steps), index + 1) });
        }
        if *steps == earlier { Err(Reason::NoReply) } else { Ok(()) }
    }

    /// One of its rows with its tokens, cut short if that is wanted and needed.
    fn measured(&self, row: Row, shape: &Shape) -> Result<Row, Misfit> {
        let turns = &self.turns[..row.turns];
        if let Part::Step(_) = row.part {
            return Ok(Row { tokens: shape.admit(shape.tokens_of_step(turns, &self.tools, row.tokens)?)?, ..row });
        }
        let Fit { turns, tokens } = shape.fit(turns, &self.tools)?;
        Ok(Row { turns, tokens, is_truncated: turns < row.turns, ..row })
    }

    pub fn lacks_reference(&self) -> bool {
        self.reference.as_ref().is_some_and(|reference| reference.as_texts().is_empty())
    }

    /// Those of its last row.
    pub fn tokens(&self) -> u64 {
        self.rows.last().map_or(0, |row| row.tokens)
    }

    pub fn mask(&mut self, masker: &mut Masker) {
        self.turns.iter_mut().for_each(|turn| turn.mask(masker));
        self.reference.iter_mut().for_each(|reference| reference.mask(masker));
        self.tools.mask(masker);
        masker.values_in(&mut self.metadata);
    }

    fn example(&self, row: Row, shape: &Shape) -> Example<'_> {
        let (turns, mut metadata) = (&self.turns[..row.turns], self.metadata.clone());
        let (input, goal) = match (&self.reference, row.part, turns.split_last()) {
            (Some(reference), ..) => (turns, Goal::Outcome(reference)),
            (_, Part::Step(_), Some((Turn::Reply(reply), before))) => (before, Goal::Reply(reply)),
            _ => (turns, Goal::None),
        };
        let mut id = metadata["session_id"].as_str().unwrap_or_default().to_owned();
        if let Part::Step(number) = row.part {
            metadata["step"] = number.into();
            id += &format!("/step-{number}");
        }
        if self.reference.is_none() {
            metadata["tools_basis"] = self.tools.basis().into();
        }
        shape.note_tokens(&mut metadata, row.tokens);
        if row.is_truncated {
            metadata["truncated"] = true.into();
        }
        let checks = match goal {
            Goal::None => RowChecks { truncated_rows: row.is_truncated.into(), ..RowChecks::of(turns) },
            Goal::Reply(reply) => RowChecks { empty_results: 0, ..RowChecks::of_reply(reply) },
            Goal::Outcome(_) => RowChecks::default(),
        };
        Example {
            label: Label { tokens: row.tokens, checks, ..self.label.clone() },
            id,
            metadata,
            input,
            tools: &self.tools,
            goal,
        }
    }
}
