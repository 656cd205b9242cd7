//! Gives each run a short name that no other run has.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::attempt::Attempt;
use super::grouping::Run;
use crate::model::{RunKind, Text};
use crate::source::{self, folder_names};

/// The runs that go by one name, with what could be added to it.
struct Naming {
    /// Indexes of runs. Several share a name if they are loose in one folder, or are editions at one place.
    runs: Vec<usize>,
    name: String,
    /// The folders above the one that gave the name, from the nearest.
    above: Vec<String>,
    /// The ways to name its file, from the shortest.
    files: Vec<String>,
}

/// By run, its name. Runs with one name take on the folders above them, as in `gpt/eval` and `llama/eval`.
///
/// A run that was overwritten has `~1` after the name of its place, the next `~2`, and so on.
pub fn run_names(runs: &[Run], written: impl Fn(&Attempt) -> Option<u64>) -> Vec<Text> {
    let mut namings = namings(runs);
    while lengthen_clashing(&mut namings) {}
    let (mut names, mut taken) = (vec![Text::new(); runs.len()], HashSet::default());
    let bare: HashSet<&str> = namings.iter().map(|naming| naming.name.as_str()).collect();
    for naming in &namings {
        // A harness's next run at one place has another id, and is not marked as having overwritten the last.
        let edition = |run: &usize| (runs[*run].key.overwritten.unwrap_or(u64::MAX), runs[*run].key.run_id);
        let mut editions = naming.runs.iter().copied().into_group_map_by(edition).into_iter().collect_vec();
        editions.sort_by_cached_key(|((overwritten, id), members)| {
            (*overwritten, runs[members[0]].attempts.iter().map(&written).max(), *id)
        });
        let numbered = (1..).map(|number| format!("{}~{number}", naming.name));
        let mut numbered = numbered.filter(|name| !bare.contains(name.as_str()));
        for (position, ((overwritten, _), members)) in editions.iter().enumerate() {
            let is_present = *overwritten == u64::MAX && position + 1 == editions.len();
            let mut candidates = is_present.then(|| naming.name.clone()).into_iter().chain(numbered.by_ref());
            let name: Text = candidates.find(|name| taken.insert(name.clone())).unwrap_or_default().into();
            members.iter().for_each(|run| names[*run] = name.clone());
        }
    }
    names
}

fn namings(runs: &[Run]) -> Vec<Naming> {
    let mut numbers: HashMap<(&str, &Path, &str), usize> = HashMap::default();
    let mut namings: Vec<Naming> = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let (kind, place) = (run.attempts[0].address.run.kind, Path::new(run.key.place));
        let home = place.parent().filter(|_| matches!(kind, RunKind::Loose | RunKind::Trace)).unwrap_or(place);
        let number = *numbers.entry((run.key.source, home, run.key.name)).or_insert_with(|| {
            namings.push(Naming::new(run.key.name, home, kind));
            namings.len() - 1
        });
        namings[number].runs.push(index);
    }
    namings
}

impl Naming {
    /// `home` is the run's place or, for sessions that only share a name, their folder.
    fn new(name: &str, home: &Path, kind: RunKind) -> Self {
        let (stem, mut above) = (source::stem(home), folder_names(home).collect_vec());
        let file = above.first().cloned().unwrap_or_default();
        // The name is the place's own, or that of a folder above it. A label or a trace's file is below all of these.
        let start = name.split('/').next().unwrap_or(name);
        let is_own = kind == RunKind::Place && stem.starts_with(start);
        let named_at = if is_own { Some(0) } else { above.iter().position(|folder| folder == start) };
        match (kind, named_at) {
            (RunKind::Labelled, _) => above.iter_mut().take(1).for_each(|own| *own = stem.clone()),
            (_, Some(position)) => above = above.into_iter().skip(position + 1).collect(),
            (_, None) => {}
        }
        let files = [stem, file].into_iter().dedup().filter(|file| file != name).collect();
        Self { runs: Vec::new(), name: name.into(), above, files }
    }
}

/// Adds one more part to each name that several have. Returns false if that is not possible for any.
fn lengthen_clashing(namings: &mut [Naming]) -> bool {
    let by_name = (0..namings.len()).into_group_map_by(|index| namings[*index].name.clone());
    let mut has_changed = false;
    for clashing in by_name.into_values().filter(|clashing| clashing.len() > 1) {
        let is_one_folder = clashing.iter().map(|index| &namings[*index].above).all_equal();
        let has_one_stem = clashing.iter().map(|index| namings[*index].files.first()).all_equal();
        for index in clashing {
            let Naming { name, above, files, .. } = &mut namings[index];
            let before = name.len();
            if !is_one_folder && !above.is_empty() {
                *name = format!("{}/{name}", above.remove(0));
            } else if is_one_folder && let Some(file) = if has_one_stem { files.last() } else { files.first() } {
                // A name that is the file's own only gains its ending.
                let own = name.rsplit('/').next().unwrap_or_default();
                *name =
                    file.strip_prefix(own).map_or_else(|| format!("{name}/{file}"), |ending| format!("{name}{ending}"));
                files.clear();
            }
            has_changed |= name.len() > before;
        }
    }
    has_changed
}
