//! Keeps apart the tasks of different benchmarks that have the same local id.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::attempt::Attempt;
use super::grouping::Run;
use super::links::linked_groups;
use crate::ingest::shard::FragmentRef;
use crate::model::{LocalTask, RunKind, Text, identity, identity_after};

/// The attempts whose task needs its benchmark in front, as in `law/17`, each with that task.
///
/// Attempts with one local id are at one task if they have the same question, name the same benchmark, or name none
/// and are in the same file. `names` has the name of each run, which stands in for a benchmark that has none.
pub fn qualified_tasks<'a>(runs: &'a [Run<'a>], names: &[Text]) -> HashMap<FragmentRef, Text> {
    let local = || {
        let all = runs.iter().zip(names).flat_map(|(run, name)| run.attempts.iter().map(move |it| (run, &**name, it)));
        all.filter_map(|(run, name, attempt)| {
            let task = attempt.address.local_task.as_deref()?;
            Some(Asked { attempt, task, run_name: name, file: (&attempt.address.run.place, run.key.overwritten) })
        })
    };
    // With one benchmark, or one file that names none, no two tasks can be mistaken for each other.
    let benchmark_of = |(run, attempt): (&'a Run, &'a Attempt)| {
        let task = attempt.address.local_task.as_deref()?;
        Some(task.benchmark.as_deref().ok_or((&attempt.address.run.place, run.key.overwritten)))
    };
    let benchmarks =
        runs.par_iter().flat_map(|run| run.attempts.par_iter().map(move |it| (run, it))).filter_map(benchmark_of);
    let one = benchmarks.clone().find_any(|_| true);
    if benchmarks.all(|other| Some(other) == one) {
        return HashMap::default();
    }
    let mut qualified = HashMap::default();
    let questions = local().filter_map(|asked| Some((asked.file, &*asked.task.id, asked.question()?))).unique();
    let varying: HashSet<File> = questions.map(|(file, id, _)| (file, id)).duplicates().map(|(file, _)| file).collect();
    let (mut clashing, mut alone) = (HashSet::default(), Vec::new());
    for (id, asked) in local().into_group_map_by(|asked| &*asked.task.id) {
        let groups = linked_groups(&asked.iter().map(|it| it.links(varying.contains(&it.file))).collect_vec());
        // An attempt that crashed before its prompt is no sign of another benchmark.
        let is_telling = |(it, _): &(&Asked, &usize)| it.question().is_some() || it.task.benchmark.is_some();
        let labels = asked
            .iter()
            .zip(&groups)
            .filter(is_telling)
            .map(|(it, group)| (*group, it.label()))
            .into_grouping_map()
            .min();
        if labels.len() < 2 {
            alone.extend(labels.into_values().next().map(|(_, label)| (label, id, asked)));
            continue;
        }
        let mut uses: HashMap<&str, usize> = HashMap::default();
        let mut tasks: HashMap<usize, Text> = HashMap::default();
        for (asked, group) in asked.iter().zip(groups) {
            let task = tasks.entry(group).or_insert_with(|| {
                let (_, label) = labels.get(&group).copied().unwrap_or(asked.label());
                clashing.insert(label);
                match *uses.entry(label).and_modify(|uses| *uses += 1).or_insert(1) {
                    1 => format!("{label}/{id}").into(),
                    uses => format!("{label}~{uses}/{id}").into(),
                }
            });
            qualified.insert(asked.attempt.at, task.clone());
        }
    }
    // A benchmark's tasks are all written alike, also those whose ids no other has.
    for (label, id, asked) in alone.into_iter().filter(|(label, ..)| clashing.contains(label)) {
        qualified.extend(asked.iter().map(|it| (it.attempt.at, format!("{label}/{id}").into())));
    }
    qualified
}

/// A place, and when it was overwritten.
type File<'a> = (&'a str, Option<u64>);

/// An attempt at a task with a local id.
struct Asked<'a> {
    attempt: &'a Attempt<'a>,
    task: &'a LocalTask,
    run_name: &'a str,
    file: File<'a>,
}

impl<'a> Asked<'a> {
    fn question(&self) -> Option<i64> {
        self.task.question_digest.or(Some(self.attempt.address.prompt_digest).filter(|digest| *digest != 0))
    }

    /// Where the prompts at one task vary, as with a simulated user, they tell nothing. Rows that name their runs
    /// are then taken for runs of one benchmark, if their files lie together.
    fn links(&self, do_prompts_vary: bool) -> [Option<i64>; 2] {
        let (place, overwritten) = self.file;
        let of_file = || match do_prompts_vary && self.attempt.address.run.kind == RunKind::Labelled {
            true => identity(&["folder", &self.attempt.folder()]),
            false => identity_after(overwritten.unwrap_or(0).cast_signed(), &["file", place]),
        };
        [self.question(), Some(self.task.benchmark.as_deref().map_or_else(of_file, |name| identity(&[name])))]
    }

    /// What to call its benchmark. A name that the source gives sorts first.
    fn label(&self) -> (bool, &'a str) {
        (self.task.benchmark.is_none(), self.task.benchmark.as_deref().unwrap_or(self.run_name))
    }
}
