//! The CSV of ratings. It is read for every page and replaced whole on every rating, so it is the only copy.

use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::{NamedFrom, Series};

use super::workbench::Judged;
use crate::analysis::SessionKey;
use crate::analysis::frame::is_among;
use crate::error::{AtPath, Error, Result};
use crate::escape;
use crate::files::{folder_of, replace_file};
use crate::masking::credentials;
use crate::model::column_name;
use crate::side_files::boolean;
use crate::source::exact_text;

/// The file's own columns. Any others stay as they are.
const COLUMNS: [&str; 7] = ["session_id", "source", "good", "note", "sample_weight", "stratum", "stratum_size"];

pub struct Ratings {
    delimiter: u8,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// A rating as it is given. Without `good` it takes an earlier one back.
pub struct Given {
    pub good: Option<bool>,
    pub note: String,
    /// What the queue drew the session from, and how many that has. A space follows the filter's own mark.
    pub stratum: Option<(String, u64)>,
}

/// A rating of a session that is selected.
pub struct Rated {
    pub is_good: Option<bool>,
    pub note: String,
    pub weight: Option<f64>,
}

/// Fails unless ratings could be saved there.
pub fn check(path: &Path) -> Result<()> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
        return Err(Error::usage(format!("ratings are saved as CSV, and {} is not named so", path.display()))
            .with_hint("give --ratings a name that ends in .csv; --labels reads other formats"));
    }
    folder_of(path).read_dir().at("save ratings in", folder_of(path))?;
    Ratings::read(path).map(drop)
}

impl Ratings {
    pub fn read(path: &Path) -> Result<Self> {
        let text = if path.exists() {
            exact_text(std::fs::read(path).at("read", path)?).at("read", path)?
        } else {
            String::new()
        };
        let has_semicolons =
            text.lines().next().is_some_and(|line| line.matches(';').count() > line.matches(',').count());
        let delimiter = if has_semicolons { b';' } else { b',' };
        let refuse = |cause: String| {
            Error::input(format!("cannot add ratings to {}: {cause}", path.display()))
                .with_hint("mend it, or give --ratings another file")
        };
        let reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).from_reader(text.as_bytes());
        let records = reader.into_records().map_ok(|record| record.iter().map(String::from).collect_vec());
        let mut rows: Vec<Vec<String>> = records.try_collect().map_err(|error| refuse(error.to_string()))?;
        let mut header = if rows.is_empty() { vec![COLUMNS[0].into()] } else { rows.remove(0) };
        let names = header.iter().map(|name| column_name(name)).collect_vec();
        if !names.iter().any(|name| name == COLUMNS[0]) {
            return Err(refuse("its first line has no column `session_id`".into()));
        }
        header.extend(COLUMNS.into_iter().filter(|own| !names.iter().any(|name| name == own)).map(String::from));
        rows.iter_mut().for_each(|row| row.resize(header.len(), String::new()));
        Ok(Self { delimiter, header, rows })
    }

    /// Where each of [`COLUMNS`] is.
    fn places(&self) -> [usize; 7] {
        COLUMNS.map(|own| self.header.iter().position(|name| column_name(name) == own).unwrap_or_default())
    }

    /// By row of `judged`.
    pub fn of(&self, judged: &Judged) -> Result<HashMap<usize, Rated>> {
        let [id, source, good, note, weight, ..] = self.places();
        let by_id = self.rows.iter().into_group_map_by(|row| as_written(&row[id]));
        let (masked, plain): (Vec<&str>, Vec<&str>) = by_id.keys().partition(|id| id.contains(credentials::MARK));
        let mut found = judged.rows_where(is_among("session_id", Series::new("ids".into(), plain)))?;
        let addresses = masked.iter().flat_map(|id| by_id[id].iter().map(move |row| format!("{}:{id}", row[source])));
        found.extend(addresses.filter_map(|address| judged.row_of(&address).ok()));
        let rated = |row: usize| {
            let [own_source, own_id] = ["source", "session_id"].map(|name| judged.text(name, row).unwrap_or_default());
            let named = by_id.get(own_id).or_else(|| by_id.get(&*credentials::mask(own_id)))?;
            let cells = named.iter().find(|cells| is_of_source(&cells[source], own_source))?;
            let is_good =
                boolean(&cells[good]).or(["0", "1"].iter().position(|it| *it == cells[good].trim()).map(|it| it == 1));
            let weight = cells[weight].replace(',', ".").parse().ok().filter(|it: &f64| it.is_normal() && *it > 0.0);
            Some((row, Rated { is_good, note: as_written(&cells[note]).into(), weight }))
        };
        Ok(found.into_iter().filter_map(rated).collect())
    }

    /// Returns once the rating is on the disk.
    pub fn save(path: &Path, session: &SessionKey, given: Given) -> Result<()> {
        static WRITING: Mutex<()> = Mutex::new(());
        let _in_this_process = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        // The file itself is replaced, so its folder is locked, where the system can.
        let _in_others = File::open(folder_of(path)).and_then(|folder| folder.lock().map(|()| folder));
        let mut ratings = Self::read(path)?;
        ratings.set(session, given);
        ratings.weigh();
        let mut writer = csv::WriterBuilder::new().delimiter(ratings.delimiter).from_writer(Vec::new());
        for row in [&ratings.header].into_iter().chain(&ratings.rows) {
            writer.write_record(row).map_err(std::io::Error::from)?;
        }
        replace_file(path, &writer.into_inner().map_err(|error| error.into_error())?)
    }

    fn set(&mut self, session: &SessionKey, given: Given) {
        let [id, source, good, note, _, stratum, size] = self.places();
        let shown_id = credentials::mask(&session.session_id);
        let is_its = |row: &Vec<String>| {
            [&*shown_id, &session.session_id].contains(&as_written(&row[id]))
                && is_of_source(&row[source], &session.source)
        };
        if !self.rows.iter().any(is_its) {
            let mut row = vec![String::new(); self.header.len()];
            (row[id], row[source]) = (escape::csv(&shown_id).into(), session.source.clone());
            self.rows.push(row);
        }
        for row in self.rows.iter_mut().filter(|row| is_its(row)) {
            row[good] = given.good.map(|is_good| is_good.to_string()).unwrap_or_default();
            row[note] = escape::csv(given.note.trim()).into();
            if let Some((name, sessions)) = given.stratum.as_ref().filter(|_| row[stratum].is_empty()) {
                (row[stratum], row[size]) = (escape::csv(name).into(), sessions.to_string());
            }
        }
    }

    /// A drawn rating stands for its share of its stratum. The draws under each filter are a sample of their own, and
    /// those samples count by their sizes.
    fn weigh(&mut self) {
        let [_, _, good, _, weight, stratum, size] = self.places();
        let filter_of = |row: &Vec<String>| row[stratum].split(' ').next().unwrap_or_default().to_owned();
        let drawn = self.rows.iter().filter(|row| !row[stratum].is_empty() && !row[good].is_empty()).collect_vec();
        let (all, by_filter) = (drawn.len() as f64, drawn.iter().copied().counts_by(filter_of));
        let by_stratum = drawn.iter().counts_by(|row| row[stratum].clone());
        for row in self.rows.iter_mut().filter(|row| !row[stratum].is_empty()) {
            let stands_for =
                row[size].parse::<f64>().ok().filter(|_| !row[good].is_empty()).map(|sessions| {
                    sessions / by_stratum[&row[stratum]] as f64 * by_filter[&filter_of(row)] as f64 / all
                });
            // Four decimals cannot be taken for thousands.
            row[weight] = stands_for.map(|weight| format!("{weight:.4}")).unwrap_or_default();
        }
    }
}

/// A cell without the apostrophe that keeps a spreadsheet from running it.
fn as_written(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@'])).unwrap_or(cell).trim()
}

fn is_of_source(cell: &str, source: &str) -> bool {
    cell.trim().is_empty() || cell.trim() == source
}
