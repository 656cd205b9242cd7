//! Finds how the sessions that the library loads differ from the rows that their archives store.
//!
//! Another engine sees only the stored rows. Which copy of a session counts, what is forgotten and what families
//! form is for `ingest` alone to decide. So nothing here knows why two rows differ: it lists that they do.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use polars::prelude::*;
use serde_json::Value;

use super::portable::base_columns;
use crate::analysis::frame::{FrameExt, columns, rows};
use crate::analysis::providers::counts::Count;
use crate::analysis::{Population, Row};
use crate::error::{Error, Result};
use crate::masking::credentials;
use crate::wording::grouped;

/// The most rows that a script lists. Spark is slow to parse more.
const MOST_ROWS: usize = 50_000;
const KEYS: [&str; 2] = ["source", "session_id"];

/// The tables in one archive's files.
pub struct Stored {
    pub sessions: DataFrame,
    pub events: LazyFrame,
}

/// What the library made of all the archives together.
pub struct Loaded<'a> {
    pub population: &'a Population,
    pub events: LazyFrame,
    /// The columns that the verdicts rest on. Any other that an archive lacks stays null.
    pub needed: &'a BTreeSet<String>,
    /// The counts that must come out the same from the stored events.
    pub counts: &'a [Count],
}

/// What it takes to get the loaded sessions from the stored rows. Each list has the rows of one view of the script.
#[derive(Default)]
pub struct Differences {
    /// The `archive`, `source` and `session_id` of rows that do not count. Of the copies left, the first archive's does.
    pub set_aside: Vec<Vec<Value>>,
    /// The columns that `corrections` has after the `source` and `session_id`.
    pub corrected_columns: Vec<&'static str>,
    pub corrections: Vec<Vec<Value>>,
    /// The `archive`, `source`, `session_id` and `seq` of each event of the sessions that no one archive holds as they are.
    pub picked_events: Vec<Vec<Value>>,
}

/// One archive's row for a loaded session. The best copy is the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SessionCopy {
    has_other_events: bool,
    differing_columns: usize,
    archive: usize,
    differing: Vec<&'static str>,
}

pub fn cannot_be_exact(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("SQL over these archives cannot give sessift's verdicts: {cause}"))
        .with_hint("run `sessift export ARCHIVE… --out MERGED`, and name that one archive")
}

impl Differences {
    pub fn between(loaded: &Loaded, archives: &[Stored]) -> Result<Self> {
        let (sessions, mut differences) = (&loaded.population.units, Self::default());
        let keys = keys_of(sessions)?;
        let row_of: HashMap<_, IdxSize> = keys.iter().copied().zip(0..).collect();
        let counts = counted(loaded, loaded.events.clone())?;
        let mut copies: Vec<Vec<SessionCopy>> = keys.iter().map(|_| Vec::new()).collect();
        for (archive, stored) in archives.iter().enumerate() {
            let own_keys = keys_of(&stored.sessions)?;
            let loaded_rows = own_keys.iter().map(|key| row_of.get(key).copied()).collect_vec();
            let differing = differing_columns(&stored.sessions, loaded, &loaded_rows.iter().copied().collect())?;
            let own_counts = counted(loaded, stored.events.clone())?;
            for ((key, row), differing) in own_keys.into_iter().zip(loaded_rows).zip(differing) {
                let Some(row) = row.map(|row| row as usize) else {
                    differences.set_aside.push(in_archive(archive, key));
                    continue;
                };
                let counts_differ = counts.iter().zip(&own_counts).any(|(all, own)| all[row] != own[row]);
                let has_other_events = counts_differ || differing.contains(&"events");
                copies[row].push(SessionCopy {
                    has_other_events,
                    differing_columns: differing.len(),
                    archive,
                    differing,
                });
            }
        }

        let (mut corrected, mut pieced) = (Vec::new(), Vec::new());
        for ((row, key), copies) in (0..).zip(keys).zip(&copies) {
            let no_copy =
                || cannot_be_exact(format_args!("together they have the session {}, and none stores it", key[1]));
            let best = copies.iter().min().ok_or_else(no_copy)?;
            let earlier = copies.iter().filter(|copy| copy.archive < best.archive);
            differences.set_aside.extend(earlier.map(|copy| in_archive(copy.archive, key)));
            differences.corrected_columns.extend(&best.differing);
            corrected.extend((!best.differing.is_empty()).then_some(row));
            pieced.extend(best.has_other_events.then_some(row));
        }
        let take = |rows: Vec<IdxSize>| sessions.take(&IdxCa::from_vec("".into(), rows));
        let (corrected, pieced) = (take(corrected)?, take(pieced)?);
        let events = pieced.column("events")?.i64()?.sum().unwrap_or(0).unsigned_abs() as usize;
        if differences.set_aside.len() + corrected.height() + events > MOST_ROWS {
            return Err(cannot_be_exact(format_args!("it would have to correct over {} rows", grouped(MOST_ROWS))));
        }
        differences.corrected_columns = differences.corrected_columns.into_iter().unique().collect();
        differences.corrections = cells_of(&corrected, &differences.corrected_columns)?;
        differences.picked_events = picked_events(&pieced, loaded, archives)?;
        Ok(differences)
    }

    pub fn is_empty(&self) -> bool {
        self.set_aside.is_empty() && self.corrections.is_empty() && self.picked_events.is_empty()
    }
}

fn keys_of(frame: &DataFrame) -> Result<Vec<[&str; 2]>> {
    let [sources, ids] = KEYS.map(|name| frame.column(name)?.str());
    Ok(sources?.iter().zip(ids?.iter()).map(|(source, id)| [source, id].map(Option::unwrap_or_default)).collect())
}

fn in_archive(archive: usize, [source, id]: [&str; 2]) -> Vec<Value> {
    vec![archive.into(), source.into(), id.into()]
}

/// For each count, its value in each loaded session if these were the events.
fn counted(loaded: &Loaded, events: LazyFrame) -> Result<Vec<Vec<Option<i64>>>> {
    let mut population = loaded.population.clone();
    let values = |count: &Count| {
        count.add(count.count_kept(&population, events.clone())?, &mut population)?;
        Ok(population.units.column(&count.column)?.i64()?.iter().collect())
    };
    loaded.counts.iter().map(values).collect()
}

/// For each stored row, the columns in which the loaded one differs.
fn differing_columns(stored: &DataFrame, loaded: &Loaded, loaded_rows: &IdxCa) -> Result<Vec<Vec<&'static str>>> {
    let mut differing = vec![Vec::new(); stored.height()];
    for name in base_columns().map(|column| column.name) {
        // Each copy names a file that holds the session, and any will do unless a rule asks.
        if !loaded.needed.contains(name) && (name == "file" || stored.column(name).is_err()) {
            continue;
        }
        let wanted = loaded.population.units.column(name)?.take(loaded_rows)?;
        let differs = match stored.column(name) {
            Ok(own) => own.cast(wanted.dtype())?.not_equal_missing(&wanted)?,
            Err(_) => wanted.is_not_null(),
        };
        differs.iter().positions(|differs| differs == Some(true)).for_each(|row| differing[row].push(name));
    }
    Ok(differing)
}

fn cells_of(sessions: &DataFrame, names: &[&str]) -> Result<Vec<Vec<Value>>> {
    let cells = |row: Row| {
        let has_credential =
            |name: &&&str| row[**name].as_str().is_some_and(|text| !credentials::find(text).is_empty());
        match names.iter().find(has_credential) {
            Some(name) => Err(cannot_be_exact(format_args!("it would have to quote a credential in `{name}`"))),
            None => Ok(row.into_values().collect()),
        }
    };
    rows(sessions.select(KEYS.iter().chain(names).copied())?).map(cells).collect()
}

/// Finds each loaded event of some sessions among the stored ones. Only its `seq` may differ.
fn picked_events(sessions: &DataFrame, loaded: &Loaded, archives: &[Stored]) -> Result<Vec<Vec<Value>>> {
    if sessions.height() == 0 {
        return Ok(Vec::new());
    }
    let events_in = |events: &LazyFrame| {
        let own = events.clone().join_on(sessions.clone().lazy().select(columns(KEYS)), &KEYS, JoinType::Semi);
        Ok::<_, Error>(rows(own.order_by(&["source", "session_id", "seq"]).collect()?))
    };
    let content = |mut event: Row| {
        event.shift_remove("seq");
        crate::digest::sha256(&Value::from(event).to_string()).as_ref().to_vec()
    };
    let mut places: HashMap<Vec<u8>, Vec<Vec<Value>>> = HashMap::default();
    for (archive, stored) in archives.iter().enumerate() {
        for event in events_in(&stored.events)? {
            let place =
                vec![archive.into(), event["source"].clone(), event["session_id"].clone(), event["seq"].clone()];
            places.entry(content(event)).or_default().push(place);
        }
    }
    let mut picked = Vec::new();
    for event in events_in(&loaded.events)? {
        let id = event["session_id"].clone();
        let missing = || cannot_be_exact(format_args!("none stores the events of {id} as they are read today"));
        picked.push(places.get_mut(&content(event)).and_then(Vec::pop).ok_or_else(missing)?);
    }
    // A session that is left with no event gets a row that matches none, so that it is listed.
    let listed: HashSet<_> =
        picked.iter().map(|place| [1, 2].map(|cell| place[cell].as_str().unwrap_or_default())).collect();
    let emptied = keys_of(sessions)?.into_iter().filter(|key| !listed.contains(key));
    let emptied = emptied.map(|key| [in_archive(0, key), vec![Value::Null]].concat()).collect();
    Ok([picked, emptied].concat())
}
