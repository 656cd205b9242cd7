//! Lists the files to write: the captures and what goes with them, each under its name in the output.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashSet;
use itertools::Itertools;

use super::fates::Fates;
use super::plan::{Cut, Plan};
use super::saved;
use crate::error::{AtPath, Result};
use crate::ingest::holdings::Holdings;
use crate::model::Layout;
use crate::source::cut::{self, Kept};
use crate::source::{self, Limits, ShardName};

pub struct Files<'a> {
    /// The folder that the output stands for.
    pub root: PathBuf,
    /// By their paths among the inputs.
    pub files: BTreeMap<PathBuf, File<'a>>,
}

pub struct File<'a> {
    /// Its path, with a new number if it is a shard of a set that has lost some.
    pub renamed: PathBuf,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Copied,
    Cut(Layout, &'a Kept),
    /// A file that describes others, such as the header of an unzipped Inspect log, without what it said of the dropped.
    Rewritten(Vec<u8>),
}

impl File<'_> {
    /// It may use so many `threads`.
    pub fn write(&self, from: &Path, to: &Path, limits: Limits, threads: usize) -> Result<()> {
        match &self.content {
            Content::Copied => Ok(copy(from, to)?),
            Content::Cut(layout, kept) => cut::cut(from, to, *layout, kept, limits, threads),
            Content::Rewritten(text) => Ok(fs::write(to, text)?),
        }
    }
}

/// The copy of a program can be run. Unlike with `fs::copy`, that of a read-only file is not read-only.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (mut original, mut options) = (fs::File::open(from)?, fs::File::options());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        options.mode(0o666 | (original.metadata()?.mode() & 0o111));
    }
    io::copy(&mut original, &mut options.write(true).create(true).truncate(true).open(to)?).map(drop)
}

impl<'a> Files<'a> {
    /// `inputs` are as [`source::input_path`] gives them.
    pub fn new(plan: &'a Plan, holdings: &Holdings, fates: &Fates, inputs: &[PathBuf], limits: Limits) -> Result<Self> {
        let mut files = BTreeMap::new();
        for cut in &plan.cuts {
            for (path, content) in files_of(cut, limits)? {
                files.insert(path.clone(), File { renamed: path, content });
            }
        }
        renumber_shards(&mut files, plan, holdings);
        // What holds sessions is written for its own survivors or not at all, whatever else it is beside.
        let captures: HashSet<&Path> = holdings.pieces.iter().map(|(path, _)| Path::new(&**path)).collect();
        let Others { files: others, runs } = Others::of(plan, fates, limits)?;
        for path in others.into_iter().filter(|path| !captures.contains(path.as_path())) {
            files.entry(path.clone()).or_insert(File { renamed: path, content: Content::Copied });
        }
        saved::fit(&mut files, limits);

        // A file or a trial that was named keeps its name. A report above the inputs keeps its place above them.
        let is_searched = |input: &Path| input.is_dir() && !captures.contains(input);
        let folders =
            inputs.iter().filter_map(|input| if is_searched(input) { Some(&**input) } else { input.parent() });
        let root = folders.chain(runs).chain(files.keys().filter_map(|path| path.parent())).reduce(common_folder);
        Ok(Self { root: root.map(Path::to_owned).unwrap_or_default(), files })
    }

    /// A path under the root as the output and its manifest have it.
    pub fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).iter().map(|part| part.to_string_lossy()).join("/")
    }
}

/// The files of a capture that are written.
fn files_of<'a>(capture: &'a Cut, limits: Limits) -> Result<Vec<(PathBuf, Content<'a>)>> {
    let path = Path::new(&*capture.origin.path);
    Ok(match &capture.kept {
        None => cut::files_in(path).into_iter().map(|file| (file, Content::Copied)).collect(),
        Some(kept) if path.is_dir() => {
            let files = cut::cut_unzipped(path, kept, limits).at("take the survivors out of", path)?;
            files.into_iter().map(|(file, text)| (file, text.map_or(Content::Copied, Content::Rewritten))).collect()
        }
        Some(kept) => vec![(path.into(), Content::Cut(capture.origin.layout, kept))],
    })
}

fn common_folder<'p>(a: &'p Path, b: &'p Path) -> &'p Path {
    a.ancestors().find(|folder| b.starts_with(folder)).unwrap_or(Path::new(""))
}

/// The sidecars, job files and reports of the captures that are written.
struct Others<'a> {
    files: Vec<PathBuf>,
    /// The folders of the runs that have reports. The names of the folders below them tell what a report is on.
    runs: Vec<&'a Path>,
}

impl<'a> Others<'a> {
    fn of(plan: &'a Plan, fates: &Fates, limits: Limits) -> Result<Self> {
        let (mut paths, mut runs, mut asked) = (BTreeSet::new(), Vec::new(), HashSet::default());
        let tasks = LazyCell::new(|| scored_tasks(plan, fates));
        let is_on_lost_task = |file: &Path| {
            let is_lost = |(task, left): (String, &HashSet<&str>)| !left.contains(task.as_str());
            cut::task_reported_on(file, limits).zip(tasks.as_ref()).is_some_and(is_lost)
        };
        for origin in plan.cuts.iter().map(|cut| cut.origin) {
            let reader = source::reader_of(origin.source.as_deref().unwrap_or_default())?;
            paths.extend(cut::belongings(reader, Path::new(&*origin.path)));
            let consulted = origin.dependencies.iter().filter_map(|dependency| dependency.path.as_deref());
            for path in consulted.map(Path::new).filter(|path| asked.insert((reader.source().name, *path))) {
                let companions = cut::companions(reader, path, limits);
                runs.extend(Some(path).filter(|path| !companions.is_empty() && path.is_dir()));
                paths.extend(companions.into_iter().filter(|file| !is_on_lost_task(file)));
            }
        }
        Ok(Self { files: paths.iter().flat_map(|path| cut::files_in(path)).collect(), runs })
    }
}

/// The tasks that are written. Nothing if one is unscored, since what that means depends on all its run's reports.
fn scored_tasks<'f>(plan: &Plan, fates: &'f Fates) -> Option<HashSet<&'f str>> {
    let written = plan.is_written.iter().positions(|is_written| *is_written);
    written.filter_map(|row| Some(fates.is_scored(row).then_some(fates.task(row)?))).collect()
}

/// A shard with no survivor is not written, since loaders fail on an empty one. The others then make a whole set.
fn renumber_shards(files: &mut BTreeMap<PathBuf, File>, plan: &Plan, holdings: &Holdings) {
    let shard_at = |path: &str| {
        let path = Path::new(path);
        let shard = ShardName::of(path.file_name()?.to_str()?)?;
        Some((path.with_file_name(&shard.set), shard))
    };
    let read = holdings.origins().filter_map(|origin| shard_at(&origin.path));
    let read = read.map(|(set, shard)| (set, shard.number)).into_grouping_map().collect::<BTreeSet<u32>>();
    let written = plan.cuts.iter().filter_map(|cut| {
        let (set, shard) = shard_at(&cut.origin.path)?;
        Some(((set, shard.total), (shard.number, Path::new(&*cut.origin.path))))
    });
    for ((set, total), shards) in written.into_group_map() {
        let first = ShardName::first_number(&read[&set], total);
        // Two files can have one number, if one of them is compressed.
        let numbers = shards.iter().map(|(number, _)| *number).sorted().dedup().collect_vec();
        for (old, path) in shards {
            let number = first + numbers.partition_point(|other| *other < old) as u32;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some((file, name)) =
                files.get_mut(path).zip(ShardName::renumbered(&name, number, numbers.len() as u32))
            {
                file.renamed.set_file_name(name);
            }
        }
    }
}
