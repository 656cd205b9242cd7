//! What one row says: its conversation, its labels and its score.

use smallvec::SmallVec;

use super::header::{Header, Slot};
use super::map::ColumnMap;
use super::pairs;
use crate::json::Json;
use crate::model::{Details, Scalar, Text, identity};
use crate::source::runs::attempt::labels::{describe_all, score_of};
use crate::source::runs::dialects::{self, Conversation, Message, Role, Usage, UsualList, content_of, owned};
use crate::value::Value;

pub struct Row<'a> {
    header: &'a Header,
    members: SmallVec<[Value<'a>; 10]>,
}

/// A column's name and value.
pub type Cell<'a> = (&'a str, Value<'a>);

/// The columns that say which attempt a row is, and how it did.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub id: Option<Cell<'a>>,
    pub task: Option<Cell<'a>>,
    pub score: Option<Cell<'a>>,
}

impl<'a> Row<'a> {
    /// `header` is that of the row before, and is replaced if this one has other columns.
    #[inline(always)]
    pub fn new(row: Value<'a>, header: &'a mut Header, map: &ColumnMap) -> Self {
        let (mut members, mut is_alike) = (SmallVec::new(), true);
        let is_of_last_batch = row.fields().zip(header.fields.as_ref()).is_some_and(|(a, b)| std::ptr::eq(&**a, &**b));
        row.for_each_member(|key, value| {
            is_alike &= is_of_last_batch || header.keys.get(members.len()).is_some_and(|known| known == key);
            members.push(value);
        });
        if !is_alike || members.len() != header.keys.len() {
            *header = Header::new(keys_of(row), map).without_task(header.category.as_deref());
        }
        if !is_of_last_batch {
            header.fields = row.fields().cloned();
        }
        Self { header, members }
    }

    #[inline(always)]
    fn get(&self, slot: &Slot) -> Value<'a> {
        match slot.member {
            Some(member) => self.members[member],
            None => self.get_inside(slot),
        }
    }

    #[inline(never)]
    fn get_inside(&self, slot: &Slot) -> Value<'a> {
        slot.inside.as_ref().map(|(member, path)| self.members[*member].at(path)).unwrap_or_default()
    }

    /// The first of these that is set.
    #[inline(always)]
    fn first(&self, slots: &[Slot]) -> Value<'a> {
        let mut found = Value::default();
        for slot in slots {
            found = found.or(self.get(slot));
        }
        found
    }

    /// The mapped column, else the first usual one that the row has. A null there is no reason to try the next.
    #[inline(always)]
    fn find(&self, mapped: Option<&'a Slot>, usual: &'a [Slot]) -> Option<Cell<'a>> {
        if let Some(slot) = mapped {
            return Some((slot.name(), self.get(slot)));
        }
        for slot in usual {
            let value = self.get(slot);
            if value.is_present() && !value.is_object() && !value.is_array() {
                return Some((slot.name(), value));
            }
        }
        None
    }

    pub fn labels(&self) -> Labels<'a> {
        let (header, [_, task, score, id]) = (self.header, &self.header.mapped);
        let as_flag = || self.find(None, &header.target).filter(|(_, value)| value.boolean().is_some());
        let of_harbor = || {
            Some(("result", self.first(&header.result)))
                .filter(|(_, value)| self.first(&header.trial_name).is_set() && score_of(*value).is_some())
        };
        Labels {
            id: self.find(id.as_ref(), &header.id),
            task: self.find(task.as_ref(), &header.task),
            score: self.find(score.as_ref(), &header.score).or_else(as_flag).or_else(of_harbor),
        }
    }

    /// For each column that `--map` can name, whether it does and this row has it.
    pub fn has_mapped(&self) -> [bool; 4] {
        let is_a_reward = |slot: &Slot| self.rewards().is_some_and(|(_, all)| all.get(slot.name()).is_set());
        let has = |slot: &Slot| self.get(slot).is_present() || is_a_reward(slot);
        self.header.mapped.each_ref().map(|slot| slot.as_ref().is_some_and(has))
    }

    /// An object of named rewards, for a row that has no plain score.
    pub fn rewards(&self) -> Option<Cell<'a>> {
        self.header.rewards.iter().map(|slot| (slot.name(), self.get(slot))).find(|(_, value)| value.is_object())
    }

    /// The row's own flag for whether it succeeded, and whether that column is a count, as of the tests that passed.
    pub fn verdict(&self) -> (Option<bool>, bool) {
        let Some((name, value)) = self.find(None, &self.header.verdict) else { return (None, false) };
        let number = score_of(value);
        let verdict = number.filter(|number| [0.0, 1.0].contains(number)).map(|number| number == 1.0);
        let has_total =
            || name == "passed" && score_of(self.first(&self.header.total)).is_some_and(|total| total > 1.0);
        (verdict, value.boolean().is_none() && number.is_some() && (verdict.is_none() || has_total()))
    }

    #[inline]
    pub fn benchmark(&self) -> Value<'a> {
        self.find(None, &self.header.benchmark).unwrap_or_default().1
    }

    #[inline]
    pub fn agent(&self) -> Value<'a> {
        self.first(&self.header.agent)
    }

    #[inline]
    pub fn model(&self) -> Value<'a> {
        self.first(&self.header.model)
    }

    #[inline]
    pub fn run(&self) -> Value<'a> {
        self.first(&self.header.run)
    }

    pub fn tools(&self) -> Value<'a> {
        self.first(&self.header.tools)
    }

    /// The submitted patch and the output of the benchmark's tests, each with its path in the row.
    pub fn patch_and_verifier_output(&self) -> [Option<(&'a str, std::borrow::Cow<'a, str>)>; 2] {
        let text_in = |slot: &'a Slot| Some((slot.path.as_str(), self.get(slot).text()?));
        [&self.header.patch, &self.header.verifier_output].map(|slots| slots.iter().find_map(text_in))
    }

    #[inline]
    pub fn usage(&self) -> Option<Usage> {
        let (usage, cost) = (self.first(&self.header.usage), self.first(&self.header.cost));
        let tokens = || if usage.is_set() { Usage::of(usage.json()) } else { Usage::default() };
        usage.or(cost).is_set().then(|| tokens().costing(cost.json()))
    }

    /// For a row of Harbor's, the identity of its trial and the number of its episode.
    pub fn episode(&self) -> Option<(i64, i64)> {
        let header = self.header;
        let number = self.first(&header.episode).text_or_raw()?.trim_start_matches("episode-").parse().ok()?;
        let [run, task] = [&header.run_id, &header.trial_task].map(|slots| self.first(slots).escaped());
        Some((identity(&[&self.first(&header.trial_name).filled()?, &run, &task]), number))
    }

    /// Keeps as attributes the scalars that have no other use, and those of its `metadata`.
    pub fn describe(&self, details: &mut Details, Labels { id, task, score }: Labels) {
        let is_a_label = |key: &str| [id, task, score].into_iter().flatten().any(|(name, _)| name == key);
        for (member, name) in
            self.header.attributes.iter().filter(|(member, _)| !is_a_label(&self.header.keys[*member]))
        {
            let value = self.members[*member];
            let scalar = match value.text() {
                Some(text) => Scalar::of_text(&text),
                None if value.is_object() || value.is_array() => None,
                None => scalar_of(value.json()),
            };
            scalar.into_iter().for_each(|scalar| details.attributes.add(name, scalar));
        }
        describe_all(details, self.first(&self.header.metadata).json(), &[]);
    }

    /// Its one list of messages, if that is its whole [conversation](Self::conversation) and can be read in place.
    #[inline]
    pub fn usual_list(&self) -> Option<UsualList<'a>> {
        let Header { messages, reply, media, system, .. } = self.header;
        let [list] = &messages.first()?[..] else { return None };
        let adds_nothing = !self.first(reply).or(self.first(media)).or(self.first(system)).is_set();
        UsualList::of(&list.path, self.get(list)).filter(|list| adds_nothing && list.opens_with_a_role())
    }

    /// Nothing if no column is a list of messages. One that is empty counts only if the rows are known to be chats.
    pub fn conversation(&self, may_be_empty: bool) -> Option<Conversation<'a>> {
        let candidates = || self.header.messages.iter();
        let listed = candidates().find_map(|lists| self.messages_in(lists));
        let is_pair = listed.is_none();
        let Some(mut conversation) = listed.or_else(|| self.pair()) else {
            let is_empty =
                |value: Value| value.is_present() && !value.is_set() || value.is_array() && value.items().len() == 0;
            return (may_be_empty && candidates().any(|lists| is_empty(self.get(&lists[0])))).then(Vec::new);
        };
        self.add_reply(&mut conversation, is_pair);
        let media = self.first(&self.header.media);
        // A text there may also be the name of a container's image.
        let is_referred_to =
            || conversation.iter().flat_map(|(_, message)| message).any(|it| it.text.contains("<image>"));
        if media.is_set() && (media.items().len() > 0 || media.is_object() || is_referred_to()) {
            conversation.iter_mut().flat_map(|(_, message)| message).take(1).for_each(|first| first.has_media = true);
        }
        let has_system = matches!(&conversation[0].1, Some(Message { role: Role::System, .. }));
        if let Some(system) = self.header.system.iter().find(|slot| self.get(slot).is_set()).filter(|_| !has_system) {
            let text = content_of(self.get(system)).text;
            if !text.is_empty() {
                conversation.insert(0, (system.path.as_str().into(), Some(Message::new(Role::System, text))));
            }
        }
        Some(conversation)
    }

    /// Adds the reply that a column of its own has, unless the messages end in one. A prompt may end in its start.
    fn add_reply(&self, conversation: &mut Conversation<'a>, is_pair: bool) {
        let own = conversation.last().filter(|(_, last)| last.as_ref().is_some_and(|it| it.role == Role::Assistant));
        let is_replied = own.is_some();
        if own.is_some_and(|(path, _)| !path.is_in(".prompt")) {
            return;
        }
        let Some(mut reply) = self.header.reply.iter().find_map(|slot| self.reply_in(slot, conversation, is_pair))
        else {
            return;
        };
        if let Some((_, Some(rest))) = reply.first_mut().filter(|_| is_replied)
            && let Some((_, Some(start))) = conversation.pop()
            && !rest.text.starts_with(&*start.text)
        {
            rest.text = [start.text.as_ref(), &rest.text].concat().into();
        }
        conversation.extend(reply);
    }

    /// The start of a row that has no list of messages: its prompt if it has a reply too, or its chosen conversation.
    fn pair(&self) -> Option<Conversation<'a>> {
        let header = self.header;
        let whole = header.chosen.iter().find_map(|slot| {
            let listed = dialects::conversation(&slot.path, self.get(slot));
            let has_prompt = listed.iter().flat_map(|(_, message)| message).any(|message| message.role == Role::User);
            if has_prompt { Some(listed) } else { pairs::written_out(&slot.path, &self.get(slot).text()?) }
        });
        let [instruction, input, history] = header.alpaca.each_ref().map(|slots| self.first(slots));
        let prompt = || {
            let slot = header.prompt.iter().find(|slot| self.get(slot).is_string())?;
            Some(vec![(slot.path.as_str().into(), Some(Message::new(Role::User, self.get(slot).text()?)))])
        };
        let has_reply = header.reply.iter().any(|slot| self.get(slot).is_present());
        whole.or_else(|| pairs::alpaca(instruction, input, history).or_else(prompt).filter(|_| has_reply))
    }

    /// The reply that a column of its own has: a text, a message, or the messages that go on from the `prompt`.
    fn reply_in(&self, slot: &'a Slot, prompt: &Conversation, is_pair: bool) -> Option<Conversation<'a>> {
        let (value, path) = (self.get(slot), || slot.path.as_str().into());
        let mut messages = dialects::conversation(&slot.path, value);
        if messages.iter().all(|(_, message)| message.is_none()) {
            // A table takes the answer `4` for a number, and the answer `[1, 2]` for a list.
            let may_be_text = is_pair || !value.is_array() && !value.is_object();
            let as_text = || value.filled().or_else(|| owned(value).filter(|_| may_be_text)).map(dialects::reply_of);
            return Some(vec![(path(), Some(dialects::message(value).or_else(as_text)?))]);
        }
        // Some data sets repeat the prompt in front of each answer.
        Some(messages.split_off(if repeats(&messages, prompt) { prompt.len() } else { 0 }))
    }

    /// The messages of one list or of two in a row, unless there are none. The first of two may be only a prompt.
    fn messages_in(&self, lists: &'a [Slot]) -> Option<Conversation<'a>> {
        let of = |list: &'a Slot| {
            let value = self.get(list);
            // NeMo Gym can list the conversation as it stood after each step.
            let last_step = (lists.len() > 1).then(|| value.items().last().filter(|item| item.is_array())).flatten();
            dialects::conversation(&list.path, last_step.unwrap_or(value))
        };
        let mut conversation = of(&lists[0]);
        if lists.len() > 1 {
            dialects::mark_as_given(&mut conversation);
        }
        conversation.extend(lists[1..].iter().flat_map(of));
        if let [first, second] = lists
            && self.get(second).items().any(Value::is_array)
            && repeats(&conversation[self.get(first).items().len().min(conversation.len())..], &of(first))
        {
            conversation = of(second);
        }
        conversation.iter().find(|(_, message)| message.is_some())?;
        if let [first, second] = lists
            && let Some(prompt) = self.get(first).filled().filter(|_| self.get(second).is_array())
        {
            conversation.insert(0, (first.path.as_str().into(), Some(Message::new(Role::User, prompt))));
        }
        Some(conversation)
    }
}

/// True if `messages` start with those of `prompt`, and go on.
fn repeats(messages: &[(dialects::Path, Option<Message>)], prompt: &Conversation) -> bool {
    let is_same = |a: &Message, b: &Message| a.role == b.role && a.text == b.text;
    let mut pairs = messages.iter().zip(prompt).map(|((_, own), (_, asked))| own.as_ref().zip(asked.as_ref()));
    messages.len() > prompt.len() && pairs.all(|pair| pair.is_some_and(|(a, b)| is_same(a, b)))
}

/// A number too large for any type stays text.
fn scalar_of(json: Json) -> Option<Scalar> {
    Scalar::of(&json.to_value()).filter(|scalar| scalar.as_str().is_none_or(|text| Scalar::of_text(text).is_some()))
}

pub fn keys_of(row: Value) -> Vec<String> {
    let mut keys = Vec::new();
    row.for_each_member(|key, _| keys.push(key.to_owned()));
    keys
}

/// A label as a [`Text`], which is shared with that of the row before if it is the same.
#[inline(always)]
pub fn shared<'t>(value: Value, before: &'t mut Option<Text>) -> Option<&'t Text> {
    let text: std::borrow::Cow<str> = owned(value)?;
    if before.as_deref() != Some(&text) {
        *before = Some(text.into());
    }
    before.as_ref()
}
