//! Divides a conversation at its compactions and restarts, and puts each part in the form that every chat template takes.

use foldhash::HashSet;
use itertools::Itertools;

use super::actions::opening_of;
use super::forms::Form;
use super::reading::Conversation;
use super::tools::Tools;
use super::turn::{Prompt, Reply, Turn, Untrained};
use crate::model::{Voice, identity};

/// The turns that the model had before it at one time.
pub struct Context {
    pub turns: Vec<Turn>,
    /// False if the source does not say what the compaction before it left.
    pub is_recorded: bool,
}

/// What to do with a reply whose calls have no result, where a prompt follows it.
#[derive(Clone, Copy, PartialEq)]
pub enum Unanswered {
    /// Chat APIs refuse such a call.
    Drop,
    /// Chat templates take it.
    Keep,
}

impl Conversation<'_> {
    /// There is always a first.
    pub fn contexts(&self) -> Vec<Context> {
        let instructions = self.turns.iter().take_while(|turn| turn.is_from(Voice::System)).collect_vec();
        let mut contexts = vec![Context { turns: Vec::new(), is_recorded: true }];
        for (index, turn) in self.turns.iter().enumerate() {
            let history = match turn {
                Turn::Compaction(history) => history,
                Turn::Restart(request) => {
                    contexts
                        .push(Context { turns: request.clone().unwrap_or_default(), is_recorded: request.is_some() });
                    continue;
                }
                _ => {
                    contexts.last_mut().into_iter().for_each(|context| context.turns.push(turn.clone()));
                    continue;
                }
            };
            let mut later = self.turns[index + 1..].iter().filter(|turn| !turn.reply().is_some_and(Reply::is_silent));
            let summary_follows = later.next().is_none_or(|next| next.reply().is_none());
            let is_recorded = history.as_ref().is_some_and(|history| !history.is_empty() || summary_follows);
            // A history with instructions of its own keeps only those that no message had.
            let history = history.as_deref().unwrap_or_default();
            let has_own = history.iter().any(|turn| turn.is_from(Voice::System));
            let kept = if has_own { usize::from(self.briefing.instructions.is_some()) } else { instructions.len() };
            let turns = instructions[..kept].iter().copied().chain(history).cloned().collect();
            contexts.push(Context { turns, is_recorded });
        }
        if contexts.len() > 1 {
            mark_retold_replies(&mut contexts);
        }
        // Replies in a form that their context does not ask for show that its prompt is missing.
        let asks_for_a_form = |context: &Context| Form::asked_in(&opening_of(&context.turns)).is_some();
        if contexts.len() > 1 && self.has_text_actions && asks_for_a_form(&contexts[0]) {
            contexts.iter_mut().for_each(|context| context.is_recorded &= asks_for_a_form(context));
        }
        contexts
    }

    /// By context, the tools that the model had. They differ only where each request declares its own.
    pub fn tools_in(&self, contexts: &[Context]) -> Vec<Tools> {
        let mut declared = &self.briefing.tools[..];
        if declared.iter().all(|tool| tool.seq.is_none()) {
            return vec![self.tools(); contexts.len()];
        }
        let of_context = |context: &Context| {
            let replies = context.turns.iter().filter_map(Turn::reply);
            let last = replies.clone().filter_map(|reply| reply.seq).max();
            let own = declared.split_off(..declared.partition_point(|tool| tool.seq <= last)).unwrap_or_default();
            Tools::new(own, replies.flat_map(|reply| &reply.calls))
        };
        contexts.iter().map(of_context).collect()
    }
}

/// Marks the replies in a context's history that would teach what the model never did.
///
/// Such a history is only text. It may claim work whose calls are gone, or be the harness's own words.
fn mark_retold_replies(contexts: &mut [Context]) {
    let (mut written, mut has_acted) = (HashSet::default(), false);
    for reply in contexts.iter_mut().flat_map(|context| &mut context.turns).filter_map(Turn::reply_mut) {
        let text = identity(&[reply.text.trim()]);
        if reply.is_retold && (has_acted || !written.contains(&text)) {
            reply.untrained = Some(Untrained::Masked);
        } else {
            written.insert(text);
            has_acted |= !reply.calls.is_empty();
        }
    }
}

/// At most one system message, which is first; after it, the user and the model take turns.
pub fn alternating_turns(turns: Vec<Turn>, unanswered: Unanswered) -> Vec<Turn> {
    let last_reply = turns.iter().rposition(|turn| turn.reply().is_some());
    let mut instructions = turns.iter().take_while(|turn| turn.is_from(Voice::System)).count();
    // Templates need a request. Where no person made one, the harness's last words are that.
    let is_request = |turn: &Turn| turn.reply().is_none() && !turn.is_from(Voice::System);
    if last_reply.is_some_and(|last| !turns[..last].iter().any(is_request)) {
        instructions = instructions.saturating_sub(1);
    }
    let mut folded: Vec<Turn> = Vec::new();
    let mut turns = turns.into_iter().enumerate().peekable();
    while let Some((index, turn)) = turns.next() {
        match turn {
            Turn::Prompt(prompt) => add_prompt(&mut folded, prompt, index < instructions),
            Turn::Reply(mut reply) => {
                let is_before_a_request = turns.peek().is_some_and(|(_, next)| next.is_from(Voice::User));
                if Some(index) == last_reply || unanswered == Unanswered::Keep && is_before_a_request {
                    reply.leave_calls_open();
                }
                reply.is_altered |= reply.calls.extract_if(.., |call| !call.is_answered() && !call.is_open).count() > 0;
                add_reply(&mut folded, reply);
            }
            Turn::Compaction(_) | Turn::Restart(_) => {}
        }
    }
    folded
}

fn add_prompt(folded: &mut Vec<Turn>, prompt: Prompt, is_instruction: bool) {
    let is_of_harness = matches!(prompt.voice, Voice::System | Voice::Harness);
    let voice = if is_instruction { Voice::System } else { Voice::User };
    let joined = match folded.last_mut() {
        Some(Turn::Prompt(last)) if last.voice == voice => Some(&mut last.text),
        Some(Turn::Reply(last)) if is_of_harness => {
            last.calls.last_mut().filter(|call| !call.is_open).map(|call| call.result.get_or_insert_default())
        }
        _ => None,
    };
    match joined {
        Some(text) => append(text, &prompt.text),
        None => folded.push(Turn::Prompt(Prompt { voice, ..prompt })),
    }
}

fn add_reply(folded: &mut Vec<Turn>, reply: Reply) {
    match folded.last_mut() {
        Some(Turn::Reply(last)) if last.calls.is_empty() && !reply.is_silent() => {
            last.untrained = last.untrained.or(reply.untrained);
            last.follows_gap = last.follows_gap.or(reply.follows_gap);
            last.is_against_prompt |= reply.is_against_prompt;
            last.lacks_asked_reasoning |= reply.lacks_asked_reasoning;
            append(&mut last.text, &reply.text);
            append(&mut last.reasoning, &reply.reasoning);
            (last.calls, last.is_altered) = (reply.calls, last.is_altered || reply.is_altered);
        }
        _ if reply.is_silent() => {}
        _ => folded.push(Turn::Reply(reply)),
    }
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        *text += "\n\n";
    }
    *text += more;
}
