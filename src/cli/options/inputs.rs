//! What is read.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use sessift::{Corpus, Error, ErrorCode, ErrorKind, Limits, Needs, ReadOptions, Result};

use super::flags;
use crate::cli::console::{self, Console};

#[derive(Args)]
pub struct Inputs {
    /// Capture files, folders, zips, tars, archives, or - for standard input [default: where swarm-tools and Polly write]
    #[arg(value_name = "INPUT")]
    pub named: Vec<PathBuf>,
    #[command(flatten)]
    pub sources: Sources,
    /// Take every file to be of this source, and do not go by what it looks like
    #[arg(long, value_name = "SOURCE")]
    #[arg(value_parser = PossibleValuesParser::new(sessift::source_names().into_iter().chain([ReadOptions::AUTO])))]
    read_as: Option<String>,
    /// The columns of chat rows that have unusual names: messages=COL,task=COL,score=COL,id=COL. `score` also picks a reward or a scorer
    #[arg(long, value_name = "KEY=COL,…")]
    map: Option<String>,
    /// Add the columns of a CSV, TSV, JSON or Parquet file, keyed by session_id or task, as label_NAME (repeatable)
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Estimate cost with these prices: model, input, output, cache_read, cache_write, in USD a million tokens
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// Which scores are a success, such as 'score >= 4' [default: a row's own flag, else a 1 on a scale from 0 to 1]
    #[arg(long, value_name = "SQL")]
    success: Option<String>,
    /// Read this archive of the inputs in their place; reports and cards still name the inputs
    #[arg(long, value_name = "ARCHIVE", hide_short_help = true)]
    from_export: Option<PathBuf>,
    /// Fail on a line or JSON document longer than this [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits", hide_short_help = true)]
    max_line: Option<u64>,
    /// Fail on JSON nested deeper than this
    #[arg(long, value_name = "LEVELS", default_value_t = Limits::default().nesting, help_heading = "Limits", hide_short_help = true)]
    max_nesting: usize,
    /// Fail on a compressed file, zip or tar that unpacks to more than this [default: any size, but past 2G at most 1,000 times its own]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits", hide_short_help = true)]
    max_decompressed: Option<u64>,
}

#[derive(Args)]
pub struct Sources {
    /// Only this source; with no input, read it from its default location (repeatable)
    #[arg(long = "source", value_name = "NAME", value_delimiter = ',', help_heading = "Select")]
    #[arg(value_parser = PossibleValuesParser::new(sessift::source_names()))]
    pub names: Vec<String>,
}

impl Inputs {
    fn paths(&self) -> Result<Vec<PathBuf>> {
        if !self.named.is_empty() {
            return Ok(self.named.clone());
        }
        let (found, absent): (Vec<PathBuf>, Vec<PathBuf>) =
            sessift::default_locations(&self.sources.names).into_iter().partition(|path| path.exists());
        if found.is_empty() {
            let places = absent.iter().map(|path| path.display()).join(" or ");
            let error = Error::new(ErrorKind::Input, format!("no input was given, and there is nothing at {places}"))
                .with_code(ErrorCode::NoSessions);
            return Err(error.with_hint(self.where_else_to_look()));
        }
        console::note(format!("reading {}", found.iter().map(|path| path.display()).join(", ")));
        Ok(found)
    }

    /// It only asks whether each agent's folder is there. Transcripts are read when the user names their source.
    fn where_else_to_look(&self) -> String {
        let is_there = |name: &&str| sessift::default_locations(&[(*name).into()]).iter().any(|path| path.exists());
        let tried = sessift::default_locations(&self.sources.names);
        let is_untried =
            |name: &&str| sessift::default_locations(&[(*name).into()]).iter().all(|path| !tried.contains(path));
        let others = sessift::source_names().into_iter().filter(is_untried).filter(is_there).collect_vec();
        match others[..] {
            [] => "name a file or folder of captures; no other agent's folder was found here".into(),
            _ => format!(
                "name a file or folder, or add --source {}: {} a folder here",
                others.join(","),
                if others.len() == 1 { "that agent has" } else { "those agents have" }
            ),
        }
    }

    /// Runs `read` on the paths. If they are the default ones and hold nothing, the hint says where else to look.
    pub fn with_paths<T>(&self, read: impl FnOnce(Vec<PathBuf>) -> Result<T>) -> Result<T> {
        let outcome = read(self.paths()?);
        console::count_unlisted_files();
        outcome.map_err(|error| match self.named.is_empty() && error.code() == ErrorCode::NoSessions {
            true => error.with_hint(self.where_else_to_look()),
            false => error,
        })
    }

    pub fn options(&self) -> Result<ReadOptions> {
        let mut options = ReadOptions::default();
        options.sources = self.sources.names.clone();
        options.read_as = self.read_as.clone();
        if let Some(map) = &self.map {
            options.columns = map.parse()?;
        }
        options.labels = self.labels.clone();
        options.prices = self.prices.clone();
        options.success = self.success.clone();
        options.from_export = self.from_export.clone();
        options.observer = Arc::new(Console);
        let limits = &mut options.limits;
        limits.line_bytes = self.max_line.map_or(limits.line_bytes, |bytes| bytes.try_into().unwrap_or(usize::MAX));
        limits.nesting = self.max_nesting;
        limits.decompressed_bytes = self.max_decompressed.unwrap_or(limits.decompressed_bytes);
        Ok(options)
    }

    pub fn read(&self, needs: Needs) -> Result<Corpus> {
        let mut options = self.options()?;
        options.needs = needs;
        let corpus = self.with_paths(|paths| Corpus::open_with(paths, options));
        corpus.inspect(|corpus| console::note(format!("read {}", corpus.sources().iter().format(", "))))
    }

    pub fn flags(&self) -> Vec<String> {
        [
            flags("source", &self.sources.names),
            flags("read-as", &self.read_as),
            flags("map", &self.map),
            flags("labels", self.labels.iter().map(|path| path.display())),
            flags("prices", self.prices.iter().map(|path| path.display())),
            flags("success", &self.success),
        ]
        .concat()
    }
}

fn size(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let power =
        ["", "K", "M", "G", "T"].iter().position(|prefix| *prefix == unit.to_uppercase().trim_end_matches(['B', 'I']));
    let bytes = digits.parse::<u64>().ok().zip(power).and_then(|(count, power)| count.checked_mul(1 << (10 * power)));
    bytes.filter(|bytes| *bytes > 0).ok_or_else(|| "write a size in bytes, or with K, M or G, such as 512M".into())
}
