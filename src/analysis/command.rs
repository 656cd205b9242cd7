//! A command that a result points to. `report` writes it as a shell line.

use super::filter::listing::Listing;

/// A `sessift` command over the same inputs. It displays as a shell line, with `INPUT` in their place.
#[derive(Debug, Clone)]
pub struct Command {
    pub(crate) question: Question,
    /// The flags that make it read and judge as the result did.
    pub(crate) flags: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Question {
    Sessions(Box<Listing>),
    Audit {
        profile: &'static str,
    },
    /// SQL, or the name of a query.
    Query(String),
}

impl Command {
    pub(crate) fn sessions(listing: Listing, flags: &[String]) -> Self {
        Self { question: Question::Sessions(listing.into()), flags: flags.to_vec() }
    }

    pub(crate) fn matching(condition: &str, flags: &[String]) -> Self {
        Self::sessions(Listing { matching: Some(condition.into()), ..Listing::default() }, flags)
    }

    pub(crate) fn audit(profile: &'static str, flags: &[String]) -> Self {
        Self { question: Question::Audit { profile }, flags: flags.to_vec() }
    }

    pub(crate) fn query(sql: &str) -> Self {
        Self { question: Question::Query(sql.into()), flags: Vec::new() }
    }
}
