//! Cuts an Inspect log's zip. The entries of the kept samples are copied as they are, still compressed.

use std::io::{self, BufReader, Seek, Write};
use std::path::Path;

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
use crate::source::input::text::{JsonText, read_at_most};
use crate::source::record::Malformed;

pub fn cut(from: &Path, out: &mut dyn Write, kept: &Kept, limits: Limits) -> Result<()> {
    let mut log = ZipArchive::new(BufReader::new(open_seekable(from, limits)?)).map_err(damaged)?;
    let names = log.file_names().flatten().map(String::from).sorted().collect_vec();
    let kept_names = (1..).zip(&names).filter(|(number, _)| kept.has(*number));
    // Each is `samples/ID_epoch_N`. A large sample is a folder of that name.
    let samples: HashSet<&str> =
        kept_names.map(|(_, name)| name.trim_end_matches("/sample.json").trim_end_matches(".json")).collect();
    let is_of_kept = |name: &str| {
        let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
        samples.contains(name.trim_end_matches(".json")) || folders.any(|folder| samples.contains(folder))
    };

    // A zip's writer goes back to each entry's header.
    let mut zip = ZipWriter::new(tempfile::tempfile()?);
    let is_wanted =
        |name: &&String| if name.starts_with("samples/") { is_of_kept(name) } else { *name != reductions::ENTRY };
    for name in names.iter().filter(is_wanted) {
        let entry = log.by_name(name).map_err(damaged)?;
        let is_summaries = name == "summaries.json" || name.starts_with("_journal/summaries/") && entry.is_file();
        if is_summaries || name == "header.json" {
            let text =
                read_at_most(entry, limits.line_bytes as u64, || Malformed::too_long(limits.line_bytes).message)?;
            zip.start_file(name, SimpleFileOptions::DEFAULT).map_err(io::Error::from)?;
            let text = if is_summaries { summaries_of(&samples, &text).into() } else { without_reductions(text)? };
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

/// Inspect lists a log's samples from their summaries, and fails on one that is not there.
fn summaries_of(samples: &HashSet<&str>, all: &[u8]) -> String {
    let all = JsonText::of(all);
    let is_kept = |summary: &Json| {
        let [id, epoch] = summary.pick(["id", "epoch"]).map(|part| part.text_or_raw().unwrap_or_default());
        samples.contains(format!("samples/{id}_epoch_{epoch}").as_str())
    };
    let summaries = Json::embedded(&all).items();
    format!("[{}]", summaries.into_iter().filter(is_kept).filter_map(Json::raw).join(","))
}
