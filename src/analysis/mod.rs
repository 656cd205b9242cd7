//! Every statistic and verdict. Frames in, typed results out: no I/O and no printing.

pub mod behaviour;
pub mod columns;
pub mod command;
pub mod conduct;
pub mod expression;
pub mod filter;
pub mod findings;
pub mod frame;
pub mod needs;
pub mod note;
pub mod producers;
pub mod providers;
pub mod search;
mod similarity;
pub mod sql;
pub mod stats;
pub mod what_if;

pub use columns::population::{Population, Selection, SessionKey, Unit, find_member, find_session};
pub use columns::tables::Tables;
pub use command::Command;
pub use filter::rule::Rule;
pub use filter::settings::Filter;
pub use filter::verdicts::{CascadeStep, Verdicts};
pub use frame::Row;
pub use needs::Needs;
pub use note::Note;
