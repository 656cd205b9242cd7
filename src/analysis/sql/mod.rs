//! A user's queries over the tables, and the filter as SQL for other engines.

mod columns_read;
mod conditions;
mod depth;
mod headings;
mod joins;
mod mistakes;
mod names;
mod operands;
mod plan;
pub mod portable;
mod portable_checks;
mod portable_sessions;
mod portable_verdicts;
pub mod query;
pub mod reconcile;
mod rewrite;
pub mod scan;
mod stand_ins;
mod versions;
