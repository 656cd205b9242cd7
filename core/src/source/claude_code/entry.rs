//! The fields of one record, and the identity that its events take from it.

use std::borrow::Cow;

use crate::json::json_record;
use crate::model::{Event, Fragment, identity, identity_after};
use crate::source::record::Malformed;
use crate::source::texts::paragraphs;
use crate::source::usage::UsageFields;

json_record!(pub Entry {
    kind = "type",
    uuid,
    timestamp,
    cwd,
    subtype,
    version,
    git_branch = "gitBranch",
    attachment,
    data,
    parent_uuid = "parentUuid",
    session_id = "sessionId",
    agent_id = "agentId",
    is_sidechain = "isSidechain",
    is_meta = "isMeta",
    is_compact_summary = "isCompactSummary",
    is_api_error = "isApiErrorMessage",
    tool_use_result = "toolUseResult",
    tool_denial_kind = "toolDenialKind",
    request_id = "requestId",
    forked_from = "forkedFrom",
    stream_session_id = "session_id",
    stream_tool_use_result = "tool_use_result",
} nested { message: Object<Message> });
json_record!(pub Message { id, model, stop_reason } nested { content: List<Block>, usage: Object<UsageFields> });
json_record!(pub Block { kind = "type", text, tool_name, thinking, id, name, input, tool_use_id, content, is_error });

impl<'a> Message<'a> {
    /// Its content if that is a string, else its text blocks.
    pub fn text(&self) -> Cow<'a, str> {
        let blocks = self.content.items.iter().map(|block| [block.text, block.tool_name]);
        self.content.json.text().unwrap_or_else(|| paragraphs(blocks))
    }

    pub fn results(&self) -> impl Iterator<Item = &Block<'a>> {
        self.content.items.iter().filter(|block| block.kind.tag() == "tool_result")
    }
}

impl<'a> Entry<'a> {
    pub fn message(&self) -> &Message<'a> {
        &self.message.fields
    }

    pub fn is_message(&self) -> bool {
        matches!(self.kind.tag(), "user" | "assistant")
    }

    pub fn is_of_stream(&self) -> bool {
        self.stream_session_id.is_string() && !self.session_id.is_set()
    }

    pub fn check(&self) -> Result<(), Malformed> {
        if self.is_message() && !self.message.json.is_object() {
            return Err(Malformed::shape(format!("a {} record has no message", self.kind.tag())));
        }
        Ok(())
    }

    /// Takes what a session's first record says of where it ran.
    pub fn describe(&self, fragment: &mut Fragment) {
        fragment.extras.project = self.cwd.filled().map(Into::into);
        fragment.set_harness(self.version.filled().as_deref(), self.git_branch.filled().as_deref());
    }

    pub fn uuids(&self) -> Uuids<&'a str> {
        let copied_from = self.forked_from.get("messageUuid");
        Uuids {
            own: self.uuid.is_string().then(|| self.uuid.tag()),
            copied_from: copied_from.is_string().then(|| copied_from.tag()),
        }
    }
}

/// A record's own, and that of the record that a fork copied it from.
#[derive(Clone, Copy)]
pub struct Uuids<T> {
    pub own: Option<T>,
    pub copied_from: Option<T>,
}

impl Uuids<&str> {
    pub fn kept(self) -> Uuids<String> {
        Uuids { own: self.own.map(Into::into), copied_from: self.copied_from.map(Into::into) }
    }
}

impl<T: AsRef<str>> Uuids<T> {
    /// `parts` tell the events of one record apart. Archives store the keys, so callers must not change them.
    pub fn give_to<'e>(&self, event: Event<'e>, parts: &[&str]) -> Event<'e> {
        let key = |uuid: &T| identity_after(identity(&[uuid.as_ref()]), parts);
        Event { copy_key: self.own.as_ref().map(key), copied_from: self.copied_from.as_ref().map(key), ..event }
    }
}
