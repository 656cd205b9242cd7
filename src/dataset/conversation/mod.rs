//! A session as the turns that its model saw and took.

mod actions;
mod contexts;
mod forms;
pub mod openai;
mod reading;
mod reference;
mod tools;
mod turn;

pub use contexts::{Unanswered, alternating_turns};
pub use reading::{Conversation, with_one_call_each};
pub use reference::{Reference, opening};
pub use tools::{Tools, mask_tool};
pub use turn::{Call, Gap, Message, Prompt, Reply, Spent, Turn, Untrained, estimated_tokens, messages};
