//! Collects a run's warnings, and passes each on as it arises.

use std::sync::Mutex;

use itertools::Itertools;
use polars::prelude::{DataFrame, IntoLazy};
use serde::Deserialize;

use super::options::Observer;
use crate::analysis::frame::{FrameExt, is_unknown};
use crate::error::Result;
use crate::model::vocabulary::problem;
use crate::model::{Locator, Summary, Warning, WarningKind};
use crate::wording::counted;

const MOST_RECORD_WARNINGS: u32 = 10;

pub struct Warnings<'a> {
    observer: &'a dyn Observer,
    all: Mutex<Vec<Warning>>,
}

#[derive(Deserialize)]
struct ListedProblem {
    kind: String,
    message: String,
    #[serde(flatten)]
    locator: Locator,
}

impl<'a> Warnings<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { observer, all: Mutex::default() }
    }

    pub fn add(&self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            self.observer.warned(&warning);
            if let Ok(mut all) = self.all.lock() {
                all.push(warning);
            }
        }
    }

    /// A change of format shows in many files at once, and is said once.
    pub fn add_from_files(&self, warnings: impl Iterator<Item = Warning>) {
        let (unfamiliar, others): (Vec<_>, Vec<_>) =
            warnings.partition(|warning| warning.kind == WarningKind::Unfamiliar);
        self.add(others);
        let files = unfamiliar.iter().counts_by(|warning| &warning.message);
        self.add(unfamiliar.iter().unique_by(|warning| &warning.message).map(|first| {
            match files[&first.message] - 1 {
                0 => first.clone(),
                more => Warning {
                    message: format!("{} (also in {})", first.message, counted(more, "other file")),
                    ..first.clone()
                },
            }
        }));
    }

    /// Warns of each problem with a whole file, of the first few with a record, and of overused ids.
    pub fn add_for_tables(&self, summary: &Summary, problems: &DataFrame) -> Result<()> {
        if problems.height() > 0 {
            let is_whole_file = is_unknown("line").and(is_unknown("record_key"));
            let of_files: Vec<ListedProblem> = problems.clone().lazy().filter(is_whole_file.clone()).records()?;
            let of_records = problems.clone().lazy().filter(is_whole_file.not()).order_by(&["-malformed"]);
            let of_records: Vec<ListedProblem> = of_records.limit(MOST_RECORD_WARNINGS).records()?;
            let unlisted = problems.height() - of_files.len() - of_records.len();
            self.add(of_files.into_iter().chain(of_records).map(ListedProblem::into_warning));
            if unlisted > 0 {
                let rest =
                    format!("and {}; `sessift query problems INPUT` lists them all", counted(unlisted, "more problem"));
                self.add([Warning::general(WarningKind::BadRecord, rest)]);
            }
        }
        for shared in &summary.overused_ids {
            let (id, coordinators) = (&shared.id, shared.coordinators);
            let message =
                format!("the id `{id}` joins {coordinators} coordinators into one family, which is implausibly many");
            self.add([Warning::general(WarningKind::Doubt, message)]);
        }
        Ok(())
    }

    pub fn take(&self) -> Vec<Warning> {
        self.all.lock().map(|mut all| std::mem::take(&mut *all)).unwrap_or_default()
    }
}

impl ListedProblem {
    fn into_warning(self) -> Warning {
        let kind = if self.kind == problem::UNREADABLE_FILE { WarningKind::Unread } else { WarningKind::BadRecord };
        Warning { kind, locator: Some(self.locator), message: self.message }
    }
}
