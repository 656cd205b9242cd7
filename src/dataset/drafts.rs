//! Cuts a case into rows for a trainer, or for a model to be tested on.

use itertools::Itertools;
use serde_json::{Value, json};

use super::case::Case;
use super::conversation::{
    Conversation, Reference, Reply, Tools, Turn, Unanswered, alternating_turns, estimated_tokens, opening,
    with_one_call_each,
};
use super::output::Output;
use super::output::ledger::{Label, Omission, Part, Reason};
use super::shape::Cut;
use crate::error::Result;
use crate::masking::Masker;
use crate::model::{Fact, Voice, identity};

/// One context of one session, with the rows that are made of it. Steps share their turns, which are masked once.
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
    /// The estimate for its shortest row, or 0 if it has none.
    pub fn fewest_tokens(&self) -> u64 {
        if self.shape.cut == Cut::Whole {
            return self.label().tokens;
        }
        let drafts =
            self.conversations_in_use().iter().flat_map(|conversation| self.cut_up(conversation, &mut |_, _| {}));
        drafts.flat_map(|draft| draft.rows).map(|row| row.tokens).min().unwrap_or(0)
    }

    pub fn for_each_example(
        self,
        out: &mut Output,
        mut write: impl FnMut(Example, &mut Output) -> Result<()>,
    ) -> Result<()> {
        let drafts = self.drafts(out);
        // They have their own copy of every turn.
        drop(self);
        for mut draft in drafts {
            draft.mask(&mut out.masker);
            out.ledger.without_reference +=
                u64::from(draft.reference.as_ref().is_some_and(|it| it.as_texts().is_empty()));
            draft.rows.iter().try_for_each(|row| write(draft.example(*row), out))?;
        }
        Ok(())
    }

    /// Those that have a row, not masked yet. What they leave out goes into the ledger.
    pub fn drafts(&self, out: &mut Output) -> Vec<Draft> {
        if self.conversations.is_empty() {
            out.ledger.leave_out(self.plan.label(0).omitted(Reason::NoMessages));
        }
        let mut kept = Vec::new();
        for conversation in self.conversations_in_use() {
            let label = self.label_of(conversation);
            let mut leave_out = |reason, part| out.ledger.leave_out(Omission { part, ..label.omitted(reason) });
            let mut drafts = self.cut_up(conversation, &mut leave_out);
            let most = self.shape.max_tokens.unwrap_or(u64::MAX);
            take_rows(&mut drafts, |row| row.tokens > most).for_each(|part| leave_out(Reason::TooLong, part));
            if let Some(last_priority) = self.last_priority(&drafts) {
                let unchosen =
                    take_rows(&mut drafts, |row| self.priority_of(conversation.session_id, row) > last_priority);
                unchosen.for_each(|part| leave_out(Reason::NotSampled, part));
            }
            kept.extend(drafts.into_iter().filter(|draft| !draft.rows.is_empty()));
        }
        kept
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

    /// The highest priority among the steps that are sampled, if there are more steps than that.
    fn last_priority(&self, drafts: &[Draft]) -> Option<i64> {
        let priorities =
            drafts.iter().flat_map(|draft| draft.rows.iter().map(|row| self.priority_of(&draft.label.session_id, row)));
        priorities.sorted().nth(self.shape.steps?.checked_sub(1)?)
    }

    fn cut_up(&self, conversation: &Conversation, leave_out: &mut dyn FnMut(Reason, Part)) -> Vec<Draft> {
        let (contexts, tools) = (conversation.contexts(), conversation.tools());
        let (is_divided, mut drafts, mut steps) = (contexts.len() > 1, Vec::new(), 0);
        for (number, context) in (1..).zip(contexts) {
            let part = if is_divided { Part::Context(number) } else { Part::Whole };
            let unanswered = if self.shape.cut == Cut::Steps { Unanswered::KeepLast } else { Unanswered::Drop };
            let mut turns = alternating_turns(context.turns, unanswered);
            if self.shape.one_call_per_turn {
                turns = with_one_call_each(turns);
            }
            let mut draft = Draft {
                label: self.label_of(conversation),
                metadata: self.metadata_of(conversation, number),
                turns,
                tools: tools.clone(),
                reference: None,
                rows: Vec::new(),
            };
            let outcome = match self.shape.cut {
                Cut::Opening if number > 1 => break,
                _ if number == 1 && conversation.has_inherited => Err((Reason::InheritedContext, part)),
                Cut::Opening => self.cut_to_opening(&mut draft, conversation).map_err(|reason| (reason, Part::Whole)),
                Cut::Attempt if number > 1 => Err((Reason::LaterContext, part)),
                _ if !context.is_recorded => Err((Reason::ContextNotRecorded, part)),
                Cut::Steps => draft.cut_into_steps(&mut steps).map_err(|reason| (reason, part)),
                _ => draft.cut_to_last_reply(part).map_err(|reason| (reason, part)),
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
        draft.turns = opening(std::mem::take(&mut draft.turns), !reference.targets.is_empty());
        if draft.turns.is_empty() {
            return Err(Reason::NoRequest);
        }
        // A benchmark judges its tasks itself, so their prompts are of use without one.
        if reference.as_texts().is_empty() && !is_attempt {
            return Err(Reason::NoReference);
        }
        let tokens = estimated_tokens(draft.turns.iter().map(Turn::bytes).sum());
        (draft.reference, draft.tools) = (Some(reference), Tools::default());
        draft.rows.push(Row { part: Part::Whole, turns: draft.turns.len(), tokens });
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
            known.push(("context", context.into()));
        }
        known.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| metadata[key] = value);
        metadata
    }
}

fn take_rows(drafts: &mut [Draft], is_taken: impl Fn(&Row) -> bool) -> impl Iterator<Item = Part> {
    let taken = drafts.iter_mut().flat_map(|draft| draft.rows.extract_if(.., |row| is_taken(row)).collect_vec());
    taken.map(|row| row.part).collect_vec().into_iter()
}

impl Draft {
    /// A prompt that got no reply teaches nothing.
    fn cut_to_last_reply(&mut self, part: Part) -> Result<(), Reason> {
        let last = self.turns.iter().rposition(|turn| turn.reply().is_some_and(|reply| reply.seq.is_some()));
        self.turns.truncate(last.ok_or(Reason::NoReply)? + 1);
        // Some templates refuse a row in which nothing was asked.
        self.turns.iter().find(|turn| turn.is_from(Voice::User)).ok_or(Reason::NoRequest)?;
        let bytes = self.tools.bytes() + self.turns.iter().map(Turn::bytes).sum::<usize>();
        self.rows.push(Row { part, turns: self.turns.len(), tokens: estimated_tokens(bytes) });
        Ok(())
    }

    /// `steps` counts on from the session's earlier contexts.
    fn cut_into_steps(&mut self, steps: &mut usize) -> Result<(), Reason> {
        let (mut bytes, mut is_asked) = (self.tools.bytes(), false);
        for (index, turn) in self.turns.iter().enumerate() {
            bytes += turn.bytes();
            is_asked |= turn.is_from(Voice::User);
            if let Some(reply) = turn.reply().filter(|reply| is_asked && !reply.is_altered) {
                *steps += 1;
                // A step ends before the results of its calls.
                let results: usize = reply.calls.iter().map(|call| call.result_text().len()).sum();
                self.rows.push(Row {
                    part: Part::Step(*steps),
                    turns: index + 1,
                    tokens: estimated_tokens(bytes - results),
                });
            }
        }
        if self.rows.is_empty() { Err(Reason::NoReply) } else { Ok(()) }
    }

    /// The estimate for its last row.
    pub fn tokens(&self) -> u64 {
        self.rows.last().map_or(0, |row| row.tokens)
    }

    pub fn mask(&mut self, masker: &mut Masker) {
        self.turns.truncate(self.rows.last().map_or(0, |row| row.turns));
        self.turns.iter_mut().for_each(|turn| turn.mask(masker));
        self.reference.iter_mut().for_each(|reference| reference.mask(masker));
        self.tools.mask(masker);
        masker.values_in(&mut self.metadata);
    }

    fn example(&self, row: Row) -> Example<'_> {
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
        metadata["estimated_tokens"] = row.tokens.into();
        Example {
            label: Label { tokens: row.tokens, ..self.label.clone() },
            id,
            metadata,
            input,
            tools: &self.tools,
            goal,
        }
    }
}
