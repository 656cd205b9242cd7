//! Takes one session's events, in order, through every follower.

use super::activity::Activity;
use super::citations::{Citations, Topic};
use super::prices::Pricer;
use super::spending::{Spending, SpendingFollower};
use super::talk::{Talk, TalkFollower};
use super::work::{Work, WorkFollower};
use crate::model::Event;
use crate::model::vocabulary::{MESSAGE, STATE, TOOL};

/// All that is learnt of a session.
#[derive(Debug, Default)]
pub struct Behaviour {
    pub activity: Activity,
    /// Boxed, since a corpus can have a million sessions that hold no conversation.
    pub conversation: Option<Box<Conversation>>,
    /// How many events were followed.
    pub events: u32,
    /// They did not come in order, so they must be sorted and followed again.
    pub is_disordered: bool,
}

#[derive(Debug, Default)]
pub struct Conversation {
    pub talk: Talk,
    pub work: Work,
    pub spending: Spending,
}

#[derive(Default)]
pub struct Follower {
    behaviour: Behaviour,
    last_seq: Option<i64>,
    conversation: Option<Box<ConversationFollower>>,
}

#[derive(Default)]
struct ConversationFollower {
    talk: TalkFollower,
    work: WorkFollower,
    spending: SpendingFollower,
    citations: Citations,
}

impl Follower {
    /// The columns of `events` that it looks at.
    #[rustfmt::skip]
    pub const COLUMNS: [&str; 29] = [
        "seq", "timestamp", "event_type", "subtype", "status", "tool", "call_id", "reply", "action", "command",
        "directory", "paths", "exit_code", "output_hash", "failure", "layer", "detail", "text", "model", "cost_usd",
        "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens",
        "web_searches", "tier", "region", "provider",
    ];

    #[inline]
    pub fn push(&mut self, event: &Event, pricer: &mut Pricer) {
        self.behaviour.events += 1;
        self.behaviour.is_disordered |= event.seq < self.last_seq;
        self.last_seq = event.seq;
        self.behaviour.activity.push(event);
        if !matches!(event.event_type, Some(MESSAGE | TOOL | STATE)) {
            return;
        }
        let ConversationFollower { talk, work, spending, citations } = &mut **self.conversation.get_or_insert_default();
        talk.push(event, citations);
        spending.push(event, pricer, citations);
        if event.event_type == Some(TOOL) {
            work.push(event, citations);
        }
    }

    pub fn finish(self, pricer: &mut Pricer) -> Behaviour {
        let conversation = self.conversation.map(|follower| Box::new(follower.finish(pricer).0));
        Behaviour { conversation, ..self.behaviour }
    }

    /// The `seq` of the events behind each figure of one session.
    pub fn cite(events: &[Event]) -> Vec<(Topic, i64)> {
        let conversation = ConversationFollower { citations: Citations::remembering(), ..Default::default() };
        let mut follower = Self { conversation: Some(Box::new(conversation)), ..Self::default() };
        let mut pricer = Pricer::default();
        events.iter().for_each(|event| follower.push(event, &mut pricer));
        follower.conversation.map(|follower| follower.finish(&mut pricer).1.into_list()).unwrap_or_default()
    }
}

impl ConversationFollower {
    fn finish(mut self, pricer: &mut Pricer) -> (Conversation, Citations) {
        let citations = &mut self.citations;
        let (talk, work) = (self.talk.finish(citations), self.work.finish(citations));
        let spending = self.spending.finish(pricer, citations);
        (Conversation { talk, work, spending }, self.citations)
    }
}
