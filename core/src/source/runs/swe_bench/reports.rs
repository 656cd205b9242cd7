//! Finds the reports of one run, and what they say of each task.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::json::Json;
use crate::model::Address;
use crate::model::vocabulary::problem;
use crate::source::input::compression::plain_name;
use crate::source::input::lines::head_of;
use crate::source::input::text::read_small_file;
use crate::source::record::{Place, Record};
use crate::source::runs::attempt::addresses::{self, local_task};
use crate::source::runs::attempt::{Attempt, TestReport};
use crate::source::runs::documents::Document;
use crate::source::{Context, Input, Limits, Reader, Sink, file_name};

/// The folders of a run in which evaluations are written.
const EVALUATIONS: [&str; 5] = ["results", "logs", "run_evaluation", "eval_outputs", "evaluation_results"];

/// A trajectory's task: its name without its extensions.
pub fn task_in_name(path: &Path) -> String {
    let name = file_name(path);
    plain_name(&name).trim_end_matches(".json").trim_end_matches(".traj").to_owned()
}

/// The folder of the run that a trajectory is of.
pub fn run_folder(trajectory: &Path) -> Option<&Path> {
    let task = task_in_name(trajectory);
    let mut folders = trajectory.ancestors().skip(1);
    folders.find(|folder| ![task.as_str(), "trajs", "trajectories"].iter().any(|name| folder.ends_with(name)))
}

/// The folder that is named after a trajectory and holds it, with its patch and its logs.
pub fn own_folder(trajectory: &Path) -> Option<PathBuf> {
    let is_its_own = |folder: &&Path| file_name(trajectory).starts_with(&format!("{}.traj", file_name(folder)));
    trajectory.parent().filter(is_its_own).map(Into::into)
}

/// The address of the trajectory at `named`, which is an attempt at `task`.
pub fn address_of(named: &Path, task: &str) -> Address {
    let run = run_folder(named).filter(|folder| folder.parent().is_some());
    let run = run.map_or_else(|| addresses::of_file(named), addresses::of_folder);
    Address { key: Some(task.into()), local_task: local_task(task, task, None, None), ..run }
}

/// The files of a run that could be reports.
pub fn report_files(run: &Path) -> Vec<PathBuf> {
    let may_hold_one = |entry: &walkdir::DirEntry| {
        let below = entry.path().strip_prefix(run).ok().and_then(|inside| inside.iter().next());
        // A task's own folder is named like `owner__repo-123`.
        let is_task = |name: &std::ffi::OsStr| entry.depth() <= 2 && name.to_string_lossy().contains("__");
        entry.depth() <= 1 || below.is_some_and(|name| EVALUATIONS.iter().any(|known| name == *known) || is_task(name))
    };
    let is_candidate = |entry: &walkdir::DirEntry| {
        let name = file_name(entry.path());
        let (name, is_summary) = (
            plain_name(&name),
            entry.depth() == 1
                || entry.path().parent().is_some_and(|folder| EVALUATIONS.iter().any(|known| folder.ends_with(known))),
        );
        (name == "report.json" || is_summary && name.ends_with(".json") && !name.ends_with(".traj.json"))
            && entry.file_type().is_file()
    };
    let entries = walkdir::WalkDir::new(run).max_depth(6).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(may_hold_one).flatten().filter(is_candidate).map(walkdir::DirEntry::into_path).collect()
}

/// A run's other JSON files, such as its predictions, are only looked at in case they are reports.
pub fn is_report(path: &Path, limits: Limits) -> bool {
    is_named_as_report(path) || read_small_file(path, limits).is_ok_and(|text| text.contains("\"resolved"))
}

fn is_named_as_report(path: &Path) -> bool {
    ["report.json", "results.json"].contains(&plain_name(&file_name(path)))
}

#[derive(Default)]
struct Reports {
    /// By task, whether it was resolved. Absent where two reports disagree.
    verdicts: HashMap<String, Option<bool>>,
    /// By task, what is known of its tests, and the report that says so.
    tests: HashMap<String, (TestReport, PathBuf)>,
    /// A leaderboard's report lists only the tasks that were resolved.
    do_unlisted_fail: bool,
    exists: bool,
    /// One of them is about the whole run.
    has_summary: bool,
    /// The first report that cannot be read.
    damaged: Option<PathBuf>,
    /// A file that may be a report, and that a limit hides.
    past_limit: Option<Document>,
}

impl Reports {
    fn load(run: &Path, limits: Limits) -> Self {
        let mut reports = Self::default();
        for path in report_files(run) {
            let document = Document::of_file(&path, path.display().to_string(), limits);
            let json = document.json();
            let has_its_keys = ["\"total_instances\"", "\"resolved"].iter().any(|key| document.text().contains(key));
            if json.is_set() {
                reports.add(&path, json);
            } else if document.past_limit().is_some()
                && head_of(&path).is_some_and(|head| head.trim_start().starts_with('{'))
            {
                return Self { past_limit: Some(document), ..reports };
            } else if is_named_as_report(&path) || has_its_keys {
                reports.damaged.get_or_insert(path.strip_prefix(run).unwrap_or(&path).into());
            }
        }
        reports
    }

    fn add(&mut self, path: &Path, report: Json) {
        let [resolved_ids, resolved] = report.pick(["resolved_ids", "resolved"]);
        let listed = |list: Json, verdict| {
            list.items()
                .into_iter()
                .filter_map(Json::text)
                .map(move |id| (id.into_owned(), verdict))
                .collect::<Vec<_>>()
        };
        let verdicts = if resolved_ids.is_array() {
            let failed =
                report.pick(["unresolved_ids", "error_ids", "empty_patch_ids"]).map(|list| listed(list, false));
            [listed(resolved_ids, true), failed.concat()].concat()
        } else if resolved.is_array() {
            self.do_unlisted_fail = true;
            listed(resolved, true)
        } else if let Some(verdict) = resolved.boolean() {
            path.parent().map(|folder| (file_name(folder).into(), verdict)).into_iter().collect()
        } else {
            report
                .members()
                .into_iter()
                .filter_map(|(id, inner)| Some((id, inner.get("resolved").boolean()?)))
                .collect()
        };
        self.add_tests(path, report);
        self.has_summary |= resolved_ids.is_array() || resolved.is_array();
        self.exists |= self.has_summary || !verdicts.is_empty();
        for (id, verdict) in verdicts {
            let known = self.verdicts.entry(id).or_insert(Some(verdict));
            *known = known.filter(|known| *known == verdict);
        }
    }

    fn add_tests(&mut self, path: &Path, report: Json) {
        let lists = [
            ("resolved_ids", true),
            ("unresolved_ids", true),
            ("resolved", true),
            ("error_ids", false),
            ("no_logs", false),
        ];
        for (list, has_run) in lists {
            for id in report.get(list).items().into_iter().filter_map(Json::text) {
                let tests = TestReport { has_run: Some(has_run), ..TestReport::default() };
                self.tests.entry(id.into()).or_insert_with(|| (tests, path.into()));
            }
        }
        let own = path.parent().map(|folder| (file_name(folder).into(), report));
        for (id, inner) in report.members().into_iter().chain(own) {
            self.tests.extend(tests_in(inner.get("tests_status")).map(|tests| (id, (tests, path.into()))));
        }
    }
}

/// The tests that must pass after the patch, whether or not they did before it.
pub fn tests_in(status: Json) -> Option<TestReport> {
    let groups = Some(status).filter(|status| status.is_object())?.pick(["FAIL_TO_PASS", "PASS_TO_PASS"]);
    let [passed, failed] =
        ["success", "failure"].map(|kind| groups.iter().flat_map(|group| group.get(kind).items()).collect::<Vec<_>>());
    Some(TestReport {
        has_run: Some(true),
        counts: Some([passed.len() as i64, failed.len() as i64]),
        failures: failed.into_iter().filter_map(Json::text).map(Into::into).collect(),
    })
}

/// Gives a session the verdict that its run's reports have on its task.
pub fn score_from_reports(
    sink: &mut Sink,
    record: &Record,
    attempt: &Attempt,
    reader: &dyn Reader,
    input: &Input,
    context: &Context,
) {
    // A pipe has no folder.
    let Some(run) = run_folder(&input.path).filter(|_| input.alias.is_none() || input.container.is_some()) else {
        return;
    };
    context.continues_in(reader, run, sink);
    let reports = context.related.once(run, || Reports::load(run, sink.limits));
    if let Some(report) = &reports.past_limit {
        return report.read(sink, |_, _, _| Ok(()));
    }
    if let Some((tests, report)) = reports.tests.get(attempt.details(sink).task.as_deref().unwrap_or_default()) {
        let output = tests.counts.and_then(|_| context.neighbour(&report.with_file_name("test_output.txt"), sink));
        output.iter().for_each(|path| attempt.verifier_wrote(sink, path));
        // A report lies beside the trajectory, so its name is as far from the trajectory's as its path is.
        let named_run = run_folder(input.named_path()).unwrap_or(run);
        let file = named_run.join(report.strip_prefix(run).unwrap_or(report)).display().to_string();
        attempt.verifier_reported(sink, &mut Record::reference(Place { file: Some(&file), ..Place::default() }), tests);
    }
    let details = attempt.details(sink);
    let verdict = reports.verdicts.get(details.task.as_deref().unwrap_or_default());
    details.given.awaits_report = verdict.is_none() && !reports.has_summary;
    match (verdict, &reports.damaged) {
        (Some(Some(is_resolved)), _) => details.score = Some(f64::from(u8::from(*is_resolved))),
        (Some(None), _) => {
            sink.note(record, problem::BAD_REPORT, "its run's reports disagree on it, so it is unscored")
        }
        (None, Some(report)) => {
            let report = report.display();
            sink.note(
                record,
                problem::BAD_REPORT,
                format!("it is unscored, since its run's {report} is truncated or damaged"),
            );
        }
        (None, None) if reports.do_unlisted_fail => details.score = Some(0.0),
        (None, None) => details.unscored_as_zero = reports.exists,
    }
}
