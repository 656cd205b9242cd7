//! What a log's header says of all its samples.

use std::cell::RefCell;

use itertools::Itertools;

use super::headline::Headline;
use crate::json::Json;
use crate::model::vocabulary::problem;
use crate::model::{Address, Details, EPOCH_REDUCER, Given, UNFINISHED_RUN, identity};
use crate::source::runs::attempt::addresses;
use crate::source::runs::attempt::labels::describe;
use crate::source::runs::dialects::{owned, time_of};
use crate::source::sink::SessionRef;
use crate::source::{Context, Input, Sink};

pub struct Log {
    pub run: Address,
    pub details: Details,
    pub task: String,
    /// Tells its samples from another log's, where they have no `uuid`.
    pub eval_ids: String,
    /// When the log was begun, which is later in a retry and the same in a copy that was scored again.
    pub created: i64,
    pub headline: Headline,
    /// The samples that have been read.
    pub samples: RefCell<Vec<SessionRef>>,
}

impl Log {
    pub fn new(header: Json, input: &Input, context: &Context) -> Self {
        let [eval, results, status] = header.pick(["eval", "results", "status"]);
        let [run_id, task_id, task, model, arguments] = eval.pick(["run_id", "task_id", "task", "model", "task_args"]);
        let headline = Headline::new(eval, results, context.columns.score.as_deref());
        let mut details = Details {
            given: Given::agent(owned(eval.get("solver")), owned(eval.at("packages.inspect_ai"))),
            model: owned(model),
            ..Details::default()
        };
        describe(&mut details, "dataset", eval.at("dataset.name"));
        details.set_attribute(EPOCH_REDUCER, headline.reducer.clone());
        if status.tag() != "success" {
            details.set_attribute(UNFINISHED_RUN, true);
        }
        // A retry has a new `run_id` and keeps the `task_id`. One `run_id` can cover several tasks and models.
        let own_id = task_id.or(run_id).filled();
        let digest = |id: &str| identity(&[id, task.tag(), model.tag()]) ^ arguments.content_hash();
        Self {
            run: addresses::of_file(input.named_path()).with_run(|run| run.run_id = own_id.as_deref().map(digest)),
            details,
            task: owned(task).unwrap_or("task".into()),
            eval_ids: [run_id, task_id].map(Json::tag).join(" "),
            created: time_of(eval.get("created")).unwrap_or(0),
            headline,
            samples: RefCell::default(),
        }
    }

    /// Takes the scores back if the log's own figure shows that its texts, such as `PASS`, stand for other numbers.
    pub fn finish(self, sink: &mut Sink) {
        let samples = self.samples.into_inner();
        let scores = samples.iter().map(|sample| sink.fragment(*sample).details_mut().score).collect_vec();
        let Some(figure) = self.headline.contradiction(&scores) else { return };
        samples.iter().for_each(|sample| sink.fragment(*sample).details_mut().score = None);
        let cause = format!(
            "its samples are unscored: their scores are texts, and the log does not say how those make its figure of {figure}"
        );
        sink.note_file(problem::BAD_SCORE, cause);
    }
}
