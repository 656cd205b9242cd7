//! Takes one session's events, in order, through the followers of the aspects that are needed.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::aspects::{Aspect, Aspects};
use super::calls::{Calls, CallsFollower};
use super::citations::{Citations, Topic};
use super::exchanges::{Exchanges, ExchangesFollower};
use super::prices::Pricer;
use super::spending::{Spending, SpendingFollower};
use super::submission::SubmissionFollower;
use super::talk::{AnswerFollower, Ending, EndingFollower, PromptFollower};
use super::usage::{Usage, UsageFollower};
use super::verdict::Verdict;
use super::work::{Work, WorkFollower};
use crate::model::vocabulary::{MESSAGE, STATE, TOOL};
use crate::model::{Event, Sparse, Text, impl_empty};

/// All that is learnt of a session. A corpus can have a million, so what is empty takes no room.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Behaviour {
    /// How many events were followed.
    pub events: u32,
    pub replies: u32,
    /// They did not come in order, so they must be sorted and followed again.
    pub is_disordered: bool,
    /// What the last events show. Nothing if it stops in the middle of a turn.
    pub ending: Option<Ending>,
    /// Whether its last reply submits. Nothing if nothing shows that it could have.
    pub submitted: Option<bool>,
    pub activity: Sparse<Activity>,
    pub conversation: Sparse<Conversation>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub first_prompt: Option<Text>,
    pub prompts: u32,
    pub final_answer: Option<Text>,
    pub calls: Calls,
    pub verdict: Sparse<Verdict>,
    pub exchanges: Exchanges,
    pub usage: Usage,
    pub work: Sparse<Work>,
    pub spending: Sparse<Spending>,
}

/// The aspects that a [`Conversation`] is made from.
const OF_CONVERSATION: [Aspect; 8] = {
    use Aspect::*;
    [Prompts, FinalAnswer, Verdict, Calls, Exchanges, Usage, Work, Spending]
};

impl_empty!(Activity, Conversation, Work, Spending, Verdict);

impl Behaviour {
    /// What stands for a session until it has been followed again.
    pub fn disordered(events: u32) -> Self {
        Self { events, is_disordered: true, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Follower {
    events: u32,
    replies: u32,
    is_disordered: bool,
    last_seq: Option<i64>,
    last_reply: Option<i64>,
    /// The aspects that the events so far have been given to.
    aspects: Aspects,
    activity: Activity,
    ending: EndingFollower,
    prompt: PromptFollower,
    answer: AnswerFollower,
    submission: SubmissionFollower,
    verdict: Verdict,
    calls: CallsFollower,
    exchanges: ExchangesFollower,
    usage: UsageFollower,
    work: Option<Box<WorkFollower>>,
    spending: SpendingFollower,
    citations: Citations,
}

impl Follower {
    pub fn is_empty(&self) -> bool {
        self.events == 0
    }

    #[inline(always)]
    pub fn push(&mut self, event: &Event, aspects: Aspects, pricer: &mut Pricer) {
        self.aspects = aspects;
        self.is_disordered |= event.seq < self.last_seq;
        self.last_seq = event.seq;
        let starts_reply = self.count(event.own_reply());
        if starts_reply {
            self.citations.add(Topic::Reply, event.seq);
        }
        if !aspects.are_only_tallied() {
            self.follow_aspects(event, starts_reply, pricer);
        }
    }

    /// Counts the next event. Returns true if it starts a reply.
    #[inline(always)]
    pub fn count(&mut self, own_reply: Option<i64>) -> bool {
        self.events += 1;
        let starts_reply = own_reply.is_some() && own_reply != self.last_reply;
        if starts_reply {
            (self.replies, self.last_reply) = (self.replies + 1, own_reply);
        }
        starts_reply
    }

    fn follow_aspects(&mut self, event: &Event, starts_reply: bool, pricer: &mut Pricer) {
        let (aspects, citations) = (self.aspects, &mut self.citations);
        if aspects.has(Aspect::Activity) {
            self.activity.push(event);
        }
        if aspects.has(Aspect::Usage) {
            self.usage.push(event);
        }
        if !matches!(event.event_type, Some(MESSAGE | TOOL | STATE)) {
            return;
        }
        if aspects.has(Aspect::Ending) {
            self.ending.push(event);
        }
        if aspects.has(Aspect::Prompts) {
            self.prompt.push(event, starts_reply, citations);
        }
        if aspects.has(Aspect::FinalAnswer) {
            self.answer.push(event, starts_reply);
        }
        if aspects.has(Aspect::Submission) {
            self.submission.push(event, starts_reply);
        }
        if aspects.has(Aspect::Verdict) {
            self.verdict.push(event, citations);
        }
        if aspects.has(Aspect::Calls) {
            self.calls.push(event, citations);
        }
        if aspects.has(Aspect::Exchanges) {
            self.exchanges.push(event);
        }
        if aspects.has(Aspect::Spending) {
            self.spending.push(event, pricer, citations);
        }
        // Until some call runs a command or names a file, there is no work to follow.
        let has_work = || self.work.is_some() || event.action.or(event.command).or(event.paths).is_some();
        if aspects.has(Aspect::Work) && event.event_type == Some(TOOL) && has_work() {
            self.work.get_or_insert_default().push(event, citations);
        }
    }

    /// Gives what it has learnt, and is then ready for another session.
    pub fn finish(&mut self, pricer: &mut Pricer) -> Behaviour {
        let (aspects, citations) = (self.aspects, &mut self.citations);
        let mut behaviour = Behaviour {
            events: take(&mut self.events),
            replies: take(&mut self.replies),
            is_disordered: take(&mut self.is_disordered),
            ..Behaviour::default()
        };
        (self.last_seq, self.last_reply) = (None, None);
        if aspects.has(Aspect::Activity) {
            behaviour.activity = take(&mut self.activity).into();
        }
        if aspects.has(Aspect::Ending) {
            behaviour.ending = take(&mut self.ending).finish(citations);
        }
        if aspects.has(Aspect::Submission) {
            behaviour.submitted = take(&mut self.submission).finish(citations);
        }
        if OF_CONVERSATION.into_iter().any(|aspect| aspects.has(aspect)) {
            let (first_prompt, prompts) = take(&mut self.prompt).finish();
            let conversation = Conversation {
                first_prompt,
                prompts,
                final_answer: self.answer.finish(citations),
                calls: take(&mut self.calls).finish(citations),
                verdict: take(&mut self.verdict).into(),
                exchanges: self.exchanges.finish(citations),
                usage: self.usage.finish(),
                work: self.work.take().map(|work| work.finish(citations).into()).unwrap_or_default(),
                spending: take(&mut self.spending).finish(pricer, citations).into(),
            };
            behaviour.conversation = conversation.into();
        }
        behaviour
    }

    /// The `seq` of the events behind each figure of one session.
    pub fn cite(events: &[Event]) -> Vec<(Topic, i64)> {
        let (mut follower, mut pricer) =
            (Self { citations: Citations::remembering(), ..Self::default() }, Pricer::default());
        let aspects = Aspects::all();
        events.iter().for_each(|event| follower.push(event, aspects, &mut pricer));
        follower.finish(&mut pricer);
        follower.citations.into_list()
    }
}
