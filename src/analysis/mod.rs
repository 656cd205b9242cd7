//! Every statistic and verdict, computed with polars. Frames in, results out: no I/O and no printing.

pub mod audit;
pub mod browse;
pub mod diagnosis;
pub mod evidence;
pub mod explain;
mod family;
mod features;
mod filter;
pub mod findings;
pub mod frame;
pub mod listing;
mod population;
pub mod portable_sql;
pub mod query;
mod rule;
pub mod scores;
mod tables;
mod tally;
pub mod timeline;
mod verdicts;
pub mod what_if;

pub use family::{DisjointSets, Hub, id_hash};
pub use features::{SESSION_COLUMNS, SESSION_TYPES};
pub use filter::{Filter, PROFILES, ProfileFile};
pub use population::{Population, Selection, SessionKey, Unit, find_session};
pub use rule::Rule;
pub use tables::{SessionOrigins, Tables, of_sources};
pub use tally::{Tallied, Tally};
pub use verdicts::{CascadeStep, Row, Verdicts};
