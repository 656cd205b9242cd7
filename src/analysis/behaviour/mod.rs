//! How a session went, followed event by event as it is read: its work, its loops, its active time and its cost.

mod activity;
pub mod aspects;
pub mod calls;
pub mod citations;
mod cost;
mod dollars;
pub mod estimates;
mod exchanges;
pub mod family;
pub mod follower;
pub mod prices;
mod spending;
mod submission;
mod talk;
mod usage;
pub mod verdict;
pub mod work;

pub use cost::{Cost, Share, UNNAMED_MODEL};
pub(crate) use dollars::Dollars;
