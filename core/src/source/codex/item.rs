//! The fields of one record, and of its payload.

use crate::json::json_record;

json_record!(pub Envelope { timestamp, kind = "type", payload, ordinal, record_type });

json_record!(pub Item {
    kind = "type", role, content, phase, summary, message, name, arguments, input, action, call_id, id, output,
    author, info, item, model, cwd, turn_id, namespace,
});

impl Item<'_> {
    /// True for a response item that the model wrote.
    pub fn is_from_model(&self) -> bool {
        self.role.tag() == "assistant" || self.kind.tag() == "reasoning" || self.kind.tag().ends_with("_call")
    }
}
