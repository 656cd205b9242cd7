//! Whatever happens to the files of runs, their archive has each run whole and each attempt once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use itertools::Itertools;
use sessift::{Corpus, ExportOptions, ForgetOptions};

use crate::support::formats::{Attempt, FORMATS, Format, Run};
use crate::support::*;

/// A run as it is shown: each attempt's prompt, its number of replies, and whether it succeeded.
type Shown = Vec<(String, i64, bool)>;

/// A run through all its editions.
#[derive(Clone)]
struct Lineage {
    run: Run,
    /// Where it is on disk, if it still is.
    folder: Option<String>,
    /// The lineage that it was copied from. A copy never changes.
    original: Option<usize>,
    /// As the archive has it.
    archived: Option<Run>,
    /// By file, its text and the round in which that was written.
    files: BTreeMap<String, (String, u64)>,
}

struct Model {
    format: Format,
    lineages: Vec<Lineage>,
    /// By the id of a run, the task that was forgotten.
    forgotten: BTreeMap<String, u8>,
    names: u32,
    log: Vec<String>,
}

impl Model {
    fn has_run_ids(&self) -> bool {
        matches!(self.format, Format::Harbor | Format::Inspect)
    }

    fn new_folder(&mut self) -> String {
        self.names += 1;
        // Some runs have one name, in different folders.
        format!("at{}/run{}", self.names, self.names % 2)
    }

    /// Every run answers task 0 alike.
    fn start_run(&mut self, folder: String, random: &mut Rng) {
        let id = format!("job{}", self.lineages.len());
        let mut attempts =
            (0..4).map(|task| Attempt::new(task, if task == 0 { "Alike" } else { &id }, random.bool())).collect_vec();
        if !matches!(self.format, Format::Chat | Format::ChatWithIds | Format::Otel) {
            attempts.push(Attempt { replies: 0, ..Attempt::new(4, &id, false) });
        }
        let run = Run { id, attempts };
        self.lineages.push(Lineage {
            run,
            folder: Some(folder),
            original: None,
            archived: None,
            files: BTreeMap::new(),
        });
    }

    fn change(&mut self, random: &mut Rng) {
        let changeable =
            self.lineages.iter().positions(|it| it.folder.is_some() && it.original.is_none()).collect_vec();
        let new_folder = self.new_folder();
        let Some(index) = random.choice(changeable) else { return self.start_run(new_folder, random) };
        let has_copy = self.lineages.iter().any(|other| other.original == Some(index));
        let Lineage { run, folder, .. } = &mut self.lineages[index];
        let (chosen, next_task) = (random.usize(1..4), run.attempts.len() as u8);
        const CHANGES: [&str; 11] =
            ["add", "grow", "rescore", "retry", "rename", "overwrite", "rotate", "copy", "filter", "start", "delete"];
        let change = random.choice(CHANGES).unwrap();
        self.log.push(format!("{change} {}", run.id));
        match change {
            "add" => run.attempts.push(Attempt::new(next_task, &run.id, random.bool())),
            "grow" => run.attempts[chosen].replies += 1,
            // A span never changes.
            "rescore" if self.format != Format::Otel => run.attempts[chosen].is_solved ^= true,
            "retry" => run
                .attempts
                .iter_mut()
                .filter(|it| it.replies == 0)
                .for_each(|it| (it.replies, it.is_solved) = (1, true)),
            "rename" => *folder = Some(new_folder),
            "overwrite" | "rotate" => {
                let place = std::mem::replace(folder, (change == "rotate").then_some(new_folder));
                self.start_run(place.unwrap(), random);
            }
            "copy" | "filter" if !has_copy => {
                let run = Run { attempts: run.attempts[usize::from(change == "filter")..].to_vec(), ..run.clone() };
                let copy = Lineage {
                    run,
                    folder: Some(new_folder),
                    original: Some(index),
                    archived: None,
                    files: BTreeMap::new(),
                };
                self.lineages.push(copy);
            }
            "start" => self.start_run(new_folder, random),
            "delete" => *folder = None,
            _ => {}
        }
    }

    /// A file keeps its time until its text changes, as it does when it is moved.
    fn write(&mut self, sandbox: &Sandbox, round: u64) {
        _ = fs::remove_dir_all(sandbox.path("in"));
        fs::create_dir(sandbox.path("in")).unwrap();
        for lineage in &mut self.lineages {
            let Some(folder) = &lineage.folder else { continue };
            for (name, text) in self.format.files(&lineage.run) {
                let known = lineage.files.entry(name.clone()).or_insert((text.clone(), round));
                if known.0 != text {
                    *known = (text, round);
                }
                let path = format!("in/{folder}/{name}");
                let file = fs::File::open(sandbox.write(&path, &known.0).path(&path)).unwrap();
                file.set_modified(UNIX_EPOCH + Duration::from_secs(1000 + known.1)).unwrap();
            }
            lineage.archived = Some(lineage.run.clone());
        }
    }

    /// `of` gives the edition of each lineage that is to be seen.
    fn expected(&self, of: impl Fn(&Lineage) -> Option<&Run>, forgets: bool) -> Vec<Shown> {
        let kept = |run: &Run| {
            let is_kept = |it: &&Attempt| !forgets || self.forgotten.get(&run.id) != Some(&it.task);
            run.attempts.iter().filter(is_kept).cloned().collect_vec()
        };
        let mut runs = Vec::new();
        for lineage in &self.lineages {
            let Some(attempts) = of(lineage).map(kept) else { continue };
            let original = lineage.original.and_then(|index| of(&self.lineages[index])).map(kept);
            let counts_in_original = original.is_some_and(|original| match self.format {
                Format::Otel => true,
                _ if self.has_run_ids() => attempts.iter().all(|it| it.replies == 0 || original.contains(it)),
                _ => attempts == original,
            });
            let shown = attempts.iter().map(|it| (it.prompt(), i64::from(it.replies), it.is_solved)).sorted();
            runs.extend((!counts_in_original).then(|| shown.collect()));
        }
        self.in_order(runs)
    }

    /// Traces have no runs to keep whole, so only their conversations are compared.
    fn in_order(&self, runs: Vec<Shown>) -> Vec<Shown> {
        if self.format == Format::Otel {
            vec![runs.concat().into_iter().sorted().collect()]
        } else {
            runs.into_iter().sorted().collect()
        }
    }

    fn found(&self, sandbox: &Sandbox, inputs: &[&str]) -> Vec<Shown> {
        let corpus = Corpus::open(inputs.iter().map(|input| sandbox.path(input))).unwrap();
        let (ledger, sessions) = (corpus.ledger(), corpus.sessions());
        assert_eq!(ledger.records, ledger.kept + ledger.duplicate + ledger.malformed + ledger.ignored);
        let [runs, prompts] =
            ["run", "first_prompt"].map(|name| sessions[name].str().unwrap().iter().map(Option::unwrap));
        let [is_child, success] =
            ["is_child", "success"].map(|name| sessions[name].bool().unwrap().iter().map(|it| it == Some(true)));
        let replies = sessions["assistant_turns"].i64().unwrap().iter().map(Option::unwrap);
        let rows = itertools::izip!(runs, prompts, replies, success, is_child).filter(|row| !row.4);
        let by_run = rows
            .map(|(run, prompt, replies, success, _)| (run, (prompt.to_owned(), replies, success)))
            .into_group_map();
        self.in_order(by_run.into_values().map(|run| run.into_iter().sorted().collect()).collect())
    }

    /// Forgets task 1 of a run that has no copy yet, so that any copy of it comes later.
    fn forget(&mut self, sandbox: &Sandbox, random: &mut Rng) {
        let copied: BTreeSet<usize> = self.lineages.iter().filter_map(|it| it.original).collect();
        let alone =
            self.lineages.iter().enumerate().filter(|(index, it)| it.original.is_none() && !copied.contains(index));
        let runs = alone.filter_map(|(_, it)| it.archived.clone()).filter(|run| !self.forgotten.contains_key(&run.id));
        let Some(run) = random.choice(runs.collect_vec()) else { return };
        let sql = format!(
            "SELECT session_id FROM events JOIN sessions USING (source, session_id) WHERE text = '{}, step 0' AND first_prompt = 'Solve 1.'",
            run.id
        );
        let ids = sandbox.table(&format!("query \"{sql}\" archive"), "session_id");
        let id =
            ids[0].as_str().unwrap_or_else(|| panic!("{:?} lacks {}: {:?}", self.format, run.id, self.log)).to_owned();
        sessift::forget(&sandbox.path("archive"), &id, &ForgetOptions::default()).unwrap();
        self.log.push(format!("forget {}", run.id));
        self.forgotten.insert(run.id, 1);
    }
}

fn check_history(format: Format, seed: u64) {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(seed));
    let mut model = Model { format, lineages: Vec::new(), forgotten: BTreeMap::new(), names: 0, log: Vec::new() };
    let export = |input: &str, out: &str| {
        sessift::export(&[sandbox.path(input)], &sandbox.path(out), &ExportOptions::default()).unwrap();
    };
    model.change(&mut random);
    for round in 0..8 {
        model.write(&sandbox, round);
        export("in", "archive");
        sandbox.copy(&sandbox.path("archive"), &format!("backup{round}"));
        model.log.push(format!("export {round}"));
        if random.u8(..4) == 0 {
            model.forget(&sandbox, &mut random);
        }
        let backup = format!("backup{}", random.u64(..=round));
        let expected = model.expected(|it| it.archived.as_ref(), true);
        let history = format!("{format:?}, seed {seed}: {}", model.log.join(", "));
        assert_eq!(model.found(&sandbox, &["archive"]), expected, "{history}");
        match random.u8(..4) {
            0 => assert_eq!(model.found(&sandbox, &[&backup, "archive"]), expected, "beside {backup}, {history}"),
            1 => {
                export(&backup, "archive");
                model.log.push(format!("merge {backup}"));
                assert_eq!(model.found(&sandbox, &["archive"]), expected, "with {backup}, {history}");
            }
            2 if model.lineages.iter().any(|it| it.folder.is_some()) => {
                let on_disk = model.expected(|it| it.folder.as_ref().map(|_| &it.run), false);
                assert_eq!(model.found(&sandbox, &["in"]), on_disk, "on disk, {history}");
            }
            _ => {}
        }
        (0..random.u8(1..4)).for_each(|_| model.change(&mut random));
    }
}

/// `SESSIFT_TEST_SEEDS` asks for a longer search.
#[test]
fn any_history_of_growth_rescoring_overwriting_retries_renames_copies_merges_and_forgetting_equals_a_simple_model() {
    let seeds = std::env::var("SESSIFT_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    std::thread::scope(|scope| {
        for (number, format) in (0..).zip(FORMATS) {
            scope.spawn(move || (0..seeds).for_each(|seed| check_history(format, seed * 100 + number)));
        }
    });
}
