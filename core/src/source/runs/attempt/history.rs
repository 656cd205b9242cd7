//! Picks out what is new in a request that repeats the whole conversation.

use foldhash::HashMap;

use super::writer::Attempt;
use crate::model::identity;
use crate::source::Sink;
use crate::source::record::Record;
use crate::source::runs::dialects::{Message, Role};

#[derive(Default)]
pub struct History {
    /// The most times that each prompt has been in one request.
    seen: HashMap<(Role, i64), u32>,
    /// Earlier replies in a request are this session's own, or its parent's. In the first, they are examples.
    pub knows_replies: bool,
}

impl History {
    pub fn catch_up(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        attempt: &mut Attempt,
        input: &[&Message],
        time: Option<i64>,
    ) {
        let takes_replies = !std::mem::replace(&mut self.knows_replies, true);
        let last_reply = input.iter().rposition(|message| message.role == Role::Assistant);
        let mut in_this: HashMap<(Role, i64), u32> = HashMap::default();
        for (index, message) in input.iter().enumerate() {
            let key = (message.role, identity(&[&message.text]));
            let times = *in_this.entry(key).and_modify(|times| *times += 1).or_insert(1);
            let most = self.seen.entry(key).or_default();
            let is_new = times > std::mem::replace(most, times.max(*most));
            if takes_replies {
                attempt.say(sink, record, &Message { time, ..(*message).clone() });
                continue;
            }
            // A tool that ran outside the harness shows only as a result in the next request.
            for answer in message.results.iter().filter(|_| Some(index) > last_reply) {
                if attempt.is_waiting_for(answer.call_id.as_deref()) {
                    attempt.answer(sink, record, answer, time);
                }
            }
            if is_new && matches!(message.role, Role::System | Role::User) && !message.text.is_empty() {
                attempt.say(
                    sink,
                    record,
                    &Message { time, has_media: message.has_media, ..Message::new(message.role, &*message.text) },
                );
            }
        }
    }
}
