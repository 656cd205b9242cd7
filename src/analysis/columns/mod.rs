//! The `sessions` table: what each column is, and how it comes from events and adds up over a family.

pub mod added;
pub mod attributes;
pub mod catalogue;
mod cells;
pub mod column;
pub mod definitions;
pub mod family;
pub mod kind_counts;
pub mod kinds;
pub mod links;
mod observed;
pub mod origins;
pub mod outcome;
pub mod population;
pub mod roll_up;
pub mod session_type;
pub mod success;
pub mod tables;
pub mod tally;
pub mod totals;
