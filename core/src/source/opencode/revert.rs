//! An undo, which only marks a point in the session. What follows it is deleted at the next prompt.

use crate::json::Json;

#[derive(Default)]
pub struct Revert {
    /// Empty if nothing is undone.
    message_id: String,
    /// With it, the message keeps its parts before this one.
    part_id: Option<String>,
    is_in_message: bool,
    pub is_reached: bool,
}

impl Revert {
    pub fn new(revert: Json) -> Self {
        let [message, part] = revert.pick(["messageID", "partID"]);
        Self { message_id: message.tag().to_owned(), part_id: part.filled().map(Into::into), ..Self::default() }
    }

    pub fn saw_message(&mut self, id: &str) {
        self.is_reached |= self.is_in_message;
        self.is_in_message = !id.is_empty() && id == self.message_id;
        self.is_reached |= self.is_in_message && self.part_id.is_none();
    }

    pub fn saw_part(&mut self, id: &str) {
        self.is_reached |= self.is_in_message && self.part_id.as_deref() == Some(id);
    }
}
