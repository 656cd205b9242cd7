//! Collects a run's warnings, and passes each on as it arises.

use std::sync::Mutex;

use itertools::Itertools;

use super::options::Observer;
use super::problems;
use crate::model::vocabulary::problem;
use crate::model::{Incomplete, Problem, Summary, Warning, WarningKind};
use crate::wording::counted;

const MOST_RECORD_WARNINGS: usize = 10;
/// More like warnings than this become one.
const MOST_ALIKE: usize = 3;
const LISTS_THEM: &str = "`sessift query problems INPUT` lists them all";

pub struct Warnings<'a> {
    observer: &'a dyn Observer,
    all: Mutex<Vec<Warning>>,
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

    /// Adds warnings of which many may be alike.
    pub fn add_from_files(&self, warnings: impl IntoIterator<Item = Warning>) {
        self.add(condensed(warnings).into_iter().map(|(warning, _)| warning));
    }

    /// Warns of the problems with whole files, of the first few with a record, and of overused ids.
    pub fn add_for_problems(&self, summary: &Summary, problems: Vec<Problem>) {
        let is_whole_file = |problem: &Problem| problem.locator.line.is_none() && problem.locator.record_key.is_none();
        let (of_files, mut of_records): (Vec<_>, Vec<_>) = problems.into_iter().partition(is_whole_file);
        self.add_from_files(of_files.into_iter().map(warning_of));
        of_records.sort_by_key(|problem| !problem.malformed);
        let mut of_records = condensed(of_records.into_iter().map(warning_of)).into_iter();
        self.add(of_records.by_ref().take(MOST_RECORD_WARNINGS).map(|(warning, _)| warning));
        if let unlisted @ 1.. = of_records.map(|(_, count)| count).sum::<usize>() {
            let rest = format!("and {}; {LISTS_THEM}", counted(unlisted, "more problem"));
            self.add([Warning::general(WarningKind::BadRecord, rest)]);
        }
        let of_set = |set: Incomplete| Warning::about_file(WarningKind::Unread, set.file, set.reason);
        self.add_from_files(summary.partial_sets.iter().map(problems::of_set).map(of_set));
        for shared in &summary.overused_ids {
            let (id, coordinators) = (&shared.id, shared.coordinators);
            let message =
                format!("the id `{id}` joins {coordinators} coordinators into one family, which is implausibly many");
            self.add([Warning::general(WarningKind::Doubt, message)]);
        }
    }

    pub fn take(&self) -> Vec<Warning> {
        self.all.lock().map(|mut all| std::mem::take(&mut *all)).unwrap_or_default()
    }
}

fn warning_of(problem: Problem) -> Warning {
    let kind = match &*problem.kind {
        problem::UNREADABLE_FILE | problem::LFS_POINTER => WarningKind::Unread,
        problem::SKIPPED_FILE => WarningKind::Skipped,
        _ => WarningKind::BadRecord,
    };
    Warning::about(kind, problem.locator, problem.message)
}

/// Makes one of many like warnings, in the place of the first. Each comes with how many it stands for.
fn condensed(warnings: impl IntoIterator<Item = Warning>) -> Vec<(Warning, usize)> {
    let groups = warnings.into_iter().enumerate().into_group_map_by(|(_, warning)| (warning.kind, likeness(warning)));
    let mut lines = Vec::new();
    for ((kind, _), mut group) in groups {
        // A change of format shows in many files at once, and is said once.
        let most = if kind == WarningKind::Unfamiliar { 1 } else { MOST_ALIKE };
        if group.len() <= most {
            lines.extend(group.into_iter().map(|(place, warning)| (place, warning, 1)));
            continue;
        }
        let (count, files) =
            (group.len(), group.iter().map(|(_, it)| it.locator.as_ref().map(|at| &at.file)).unique().count());
        let (place, mut first) = group.swap_remove(0);
        first.message += &match files == count {
            true => format!(" (also in {})", counted(count - 1, "other file")),
            false => format!(" ({} like this, in {}; {LISTS_THEM})", counted(count, "problem"), counted(files, "file")),
        };
        lines.push((place, first, count));
    }
    lines.into_iter().sorted_by_key(|(place, ..)| *place).map(|(_, warning, count)| (warning, count)).collect()
}

/// Warnings that differ only in their numbers, such as a column's, are alike. A tool's name may have a digit.
fn likeness(warning: &Warning) -> String {
    warning
        .message
        .chars()
        .filter(|letter| warning.kind == WarningKind::Unfamiliar || !letter.is_ascii_digit())
        .collect()
}
