//! The notes on a result, in words.

use std::fmt;

use crate::analysis::{Command, Note};
use crate::choice::Choice;
use crate::wording::{counted, grouped, listed};

const MOST_MODELS: usize = 8;

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&sentences(self))
    }
}

fn sentences(note: &Note) -> String {
    match *note {
        Note::FilteredOut { left_out, selected, unit } => {
            format!("The filter leaves out {} of {}.", grouped(left_out), counted(selected, unit.noun()))
        }
        Note::WorkersFolded(count) => {
            format!(
                "The tokens and cost of {} are counted in the attempts that started them.",
                counted(count, "worker")
            )
        }
        Note::UnfinishedRun(count, unit) => {
            format!("The run did not finish for {}, so it may lack other attempts.", counted(count, unit.noun()))
        }
        Note::BadScores(count) => format!(
            "Reading met {}, so scores may be missing; `{}` lists each.",
            counted(count, "problem"),
            Command::query("problems")
        ),
        Note::Unscored { as_zero, skipped, choice, unit } => {
            let how = match (as_zero, skipped) {
                (_, 0) => "counted as 0".into(),
                (0, _) => "left out of the scores".into(),
                _ => format!("{} counted as 0 and {} left out", grouped(as_zero), grouped(skipped)),
            };
            let why = match choice {
                Some(choice) => format!("by --unscored {}", choice.name()),
                None => "as is usual for the source; --unscored zero or skip changes that".into(),
            };
            format!("Unscored: {}, {how}, {why}.", counted(as_zero + skipped, unit.noun()))
        }
        Note::SuccessUndefined => {
            "Scores that are not from 0 to 1 do not say what a success is. `--success 'score >= 4'` would.".into()
        }
        Note::Reducer(ref name) => {
            format!("Where a log has the reducer `{name}`, that gives a task's score, and not the mean of its epochs.")
        }
        Note::UnknownReducer(ref name) => format!(
            "The reducer `{name}` is not one of Inspect's own, so there is no mean by task. \
             A contrast takes the mean of the epochs."
        ),
        Note::EstimatedCost(count) => {
            format!("The cost of {} is estimated from list prices.", counted(count, "session"))
        }
        Note::UnpricedModels(ref models, count) => format!(
            "There is no price for {}, so the whole cost of {} is not known. `--prices FILE` can give one.",
            listed(models, MOST_MODELS),
            counted(count, "session")
        ),
        Note::UncountedReplies(count) => format!(
            "Tokens are not recorded for some or all of the replies in {}, so the whole cost is not known.",
            counted(count, "session")
        ),
        Note::NoRequests(count, unit) => {
            format!("No request is recorded for {}, so the cost has none.", counted(count, unit.noun()))
        }
        Note::SeveralModels(count, unit) => format!(
            "{} used more than one model. Tokens and cost are under the model that served each request. \
             A {}, its score and its cost per success are under its main model.",
            counted(count, unit.noun()),
            unit.noun()
        ),
        Note::ApportionedCost(count, unit) => format!(
            "The cost of {} is recorded only as a total, which is divided among the models by their list prices.",
            counted(count, unit.noun())
        ),
        Note::UndividedCost(count, unit) => format!(
            "The cost of {} is recorded only as a total, and is under no model. \
             Dividing it takes a price for each, which `--prices FILE` can give.",
            counted(count, unit.noun())
        ),
        Note::InBothGroups(count, unit) => format!("Both conditions hold for {}.", counted(count, unit.noun())),
        Note::OnUnsharedTasks(count, unit) => {
            format!("Behaviour is compared on the shared tasks, which leaves out {}.", counted(count, unit.noun()))
        }
        Note::DifferentTasks { shared: 0, .. } => {
            "No task is in every group, so their scores do not all compare.".into()
        }
        Note::DifferentTasks { shared, all } => format!(
            "The groups have different tasks, so their scores do not compare: all have {} of the {}. \
             `--shared-tasks` counts only those.",
            grouped(shared),
            grouped(all)
        ),
        Note::OnSharedTasks { shared, all } => {
            format!("Counted: the {} that every group has, of {}.", counted(shared, "task"), grouped(all))
        }
        Note::VerifierDidNotRun(count, unit) => format!(
            "The verifier did not run for {}, whose scores count all the same. \
             `--where \"outcome <> 'unverified'\"` leaves them out.",
            counted(count, unit.noun())
        ),
        Note::WithoutTask(count, unit) => format!("Left out: {} with no task.", counted(count, unit.noun())),
        Note::ReviewsNotRecorded { ref sources, count, unit, is_required } => {
            let (sources, those) = (sources.join(" and "), counted(count, unit.noun()));
            let effect = match is_required {
                true => format!("requireReview drops all of those ({those}). The `spawning` profile fits them."),
                false => format!("no cell with R passes any of those ({those})."),
            };
            format!("{sources} cannot record reviews, so {effect}")
        }
        Note::ReviewsInferred => "Reviews include those inferred from workers' names.".into(),
    }
}
