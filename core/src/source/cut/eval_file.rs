//! Cuts an Inspect log, as a zip or unzipped. The entries of the kept samples are copied as they are.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use itertools::Itertools;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::Kept;
use super::reductions::{self, without_reductions};
use crate::error::Result;
use crate::json::Json;
use crate::source::Limits;
use crate::source::input::compression::open_seekable;
use crate::source::input::container::damaged;
use crate::source::input::links::member_names;
use crate::source::input::text::{JsonText, read_at_most};
use crate::source::record::Malformed;

const HEADER: &str = "header.json";
const SUMMARIES: &str = "summaries.json";

pub fn cut(from: &Path, out: &mut dyn Write, kept: &Kept, limits: Limits) -> Result<()> {
    let mut log = ZipArchive::new(BufReader::new(open_seekable(from, limits)?)).map_err(damaged)?;
    let names = log.file_names().flatten().map(String::from).sorted().collect_vec();
    let samples = Samples::new(&names, kept);

    // A zip's writer goes back to each entry's header.
    let mut zip = ZipWriter::new(tempfile::tempfile()?);
    for name in names.iter().filter(|name| samples.need(name)) {
        let mut entry = log.by_name(name).map_err(damaged)?;
        if let Some(text) = samples.rewrite(name, &mut entry, limits)? {
            zip.start_file(name, SimpleFileOptions::DEFAULT).map_err(io::Error::from)?;
            zip.write_all(&text)?;
        } else {
            zip.raw_copy_file(entry).map_err(io::Error::from)?;
        }
    }
    let mut file = zip.finish().map_err(io::Error::from)?;
    file.rewind()?;
    io::copy(&mut file, out)?;
    Ok(())
}

/// The files of an unzipped log that are to be written, each with its new content unless it is copied.
pub fn cut_unzipped(folder: &Path, kept: &Kept, limits: Limits) -> Result<Vec<(PathBuf, Option<Vec<u8>>)>> {
    let names = member_names(folder);
    let samples = Samples::new(&names, kept);
    // Any other file may have every sample, as the zip itself does.
    let is_of_log = |name: &str| {
        let is_in_its_folders = name.starts_with("samples/") || name.starts_with("_journal/");
        is_in_its_folders && name.ends_with(".json") || [HEADER, SUMMARIES].contains(&name)
    };
    let with_content = |name: &String| {
        let path = folder.join(name);
        let text = samples.rewrite(name, File::open(&path)?, limits)?;
        Ok((path, text))
    };
    names.iter().filter(|name| is_of_log(name) && samples.need(name)).map(with_content).collect()
}

/// The samples that are kept, each as `samples/ID_epoch_N`. A large sample is a folder of that name.
struct Samples<'a>(HashSet<&'a str>);

impl<'a> Samples<'a> {
    /// `names` are those of all the log's entries, sorted.
    fn new(names: &'a [String], kept: &Kept) -> Self {
        let kept_names = (1..).zip(names).filter(|(number, _)| kept.has(*number));
        Self(kept_names.map(|(_, name)| name.trim_end_matches("/sample.json").trim_end_matches(".json")).collect())
    }

    fn need(&self, entry: &str) -> bool {
        if !entry.starts_with("samples/") {
            return entry != reductions::ENTRY;
        }
        let mut folders = entry.match_indices('/').map(|(end, _)| &entry[..end]);
        self.0.contains(entry.trim_end_matches(".json")) || folders.any(|folder| self.0.contains(folder))
    }

    /// The new content of an entry that tells of every sample. Any other is not read.
    fn rewrite(&self, entry: &str, content: impl Read, limits: Limits) -> Result<Option<Vec<u8>>> {
        let is_summaries = entry == SUMMARIES || entry.starts_with("_journal/summaries/") && !entry.ends_with('/');
        if !is_summaries && entry != HEADER {
            return Ok(None);
        }
        let text = read_at_most(content, limits.line_bytes as u64, || Malformed::too_long(limits.line_bytes).message)?;
        Ok(Some(if is_summaries { self.summaries_among(&text).into() } else { without_reductions(text)? }))
    }

    /// Inspect lists a log's samples from their summaries, and fails on one that is not there.
    fn summaries_among(&self, all: &[u8]) -> String {
        let is_kept = |summary: &Json| {
            let [id, epoch] = summary.pick(["id", "epoch"]).map(|part| part.text_or_raw().unwrap_or_default());
            self.0.contains(format!("samples/{id}_epoch_{epoch}").as_str())
        };
        let all = JsonText::of(all);
        format!("[{}]", Json::embedded(&all).items().into_iter().filter(is_kept).filter_map(Json::raw).join(","))
    }
}
