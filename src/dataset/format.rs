//! What a dataset format is.

use super::case::Case;
use super::output::Output;
use super::shape::{Cases, Cut, MaskKey, Shape};
use crate::error::Result;

/// The shape that one eval runner or trainer loads.
#[derive(Debug)]
pub struct DatasetFormat {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
    /// The cases that it takes, each with how it cuts a session into rows.
    pub(super) cuts: &'static [(Cases, Cut)],
    pub(super) purpose: Purpose,
    /// What the card says of how to use it.
    pub(super) usage: &'static str,
    pub(super) writer: fn(&Shape) -> Box<dyn CaseWriter>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Its whole sessions are recordings, to be read or graded.
    Reading,
    /// With its trainer's own key for a turn that is not trained on, if that has one.
    Training(Option<MaskKey>),
}

impl DatasetFormat {
    /// What [`DatasetOptions::new`](crate::DatasetOptions::new) takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The files that it writes.
    pub fn description(&self) -> &'static str {
        self.description
    }

    pub(super) fn cut_for(&self, cases: Cases) -> Option<Cut> {
        self.cuts.iter().find(|(taken, _)| *taken == cases).map(|(_, cut)| *cut)
    }
}

/// The cuts of an eval runner.
pub const FOR_EVALS: &[(Cases, Cut)] =
    &[(Cases::Session, Cut::Whole), (Cases::Task, Cut::Opening), (Cases::Step, Cut::Steps)];

/// A writer is given each case that has rows. It tells the output's ledger that it wrote them, or why not.
pub trait CaseWriter {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()>;

    fn finish(self: Box<Self>, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}
