//! A session as the turns that its model saw and took.

mod contexts;
mod reading;
mod reference;
mod tools;
mod turn;

pub use contexts::{Unanswered, alternating_turns};
pub use reading::{Conversation, with_one_call_each};
pub use reference::{Reference, opening};
pub use tools::Tools;
pub use turn::{Call, Message, Prompt, Reply, Spent, Turn, estimated_tokens, messages};
