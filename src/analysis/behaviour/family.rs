//! What holds of a family and is no sum of its members' columns.

use foldhash::HashSet;

use super::activity::Activity;
use super::cost::{FamilyTotals, unpriced_models};
use super::follower::Behaviour;
use super::work::validation_word;

#[derive(Debug, Default, PartialEq)]
pub struct FamilyBehaviour {
    pub files_edited: Option<i64>,
    pub last_validation: Option<&'static str>,
    pub active_ms: Option<i64>,
    pub unpriced_models: Option<Box<str>>,
    pub totals: Option<Box<FamilyTotals>>,
}

impl FamilyBehaviour {
    /// Each member comes with whether it is a worker.
    pub fn of<'a>(members: impl Iterator<Item = (&'a Behaviour, bool)> + Clone) -> Self {
        let spendings = members.clone().map(|(member, is_worker)| (&*member.conversation.spending, is_worker));
        let members = members.map(|(member, _)| member);
        let mut activity = Activity::default();
        members.clone().for_each(|member| activity.include(&member.activity));
        let works = || members.clone().map(|member| &*member.conversation.work);
        let files: HashSet<i64> = works().flat_map(|work| &work.files).copied().collect();

        // Within a session the order of events tells what came later. Between sessions only the clock does.
        let validated = works().filter_map(|work| Some((work, work.last_validation?)));
        let last_validation =
            validated.max_by_key(|(_, (moment, _))| moment.time).and_then(|(own, (moment, outcome))| {
                let mut edits_of_others =
                    works().filter(|work| !std::ptr::eq(*work, own)).filter_map(|work| work.last_edit);
                match edits_of_others.any(|edit| moment.time.is_some() && edit.time > moment.time) {
                    true => validation_word(outcome, true),
                    false => own.last_validation_word(),
                }
            });
        let has_patch = members.clone().any(|member| member.conversation.verdict.patch.is_some_and(|it| it.files > 0));
        let are_files_known = works().all(|work| !work.has_unnamed_files) && !(has_patch && files.is_empty());
        let totals = FamilyTotals::of(spendings.clone());
        Self {
            files_edited: are_files_known.then_some(files.len() as i64),
            last_validation,
            active_ms: activity.millis(),
            unpriced_models: unpriced_models(spendings, totals.as_ref()).map(Into::into),
            totals: totals.map(Box::new),
        }
    }
}
