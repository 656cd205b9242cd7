//! Adds up the ledger of each source from its origins and fragments.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use super::file_sets::partial_sets;
use super::shard::{Shard, fragments, origins};
use crate::model::{Fragment, Origin, SourceSummary, Summary};

const UNREAD_PARENT: &str = "history replayed from a parent that was not read";

pub fn summarise(shards: &[Shard]) -> Summary {
    // Most runs have no fork and no earlier edition, and need neither of these.
    let sessions = LazyCell::new(|| fragments(shards).map(Fragment::session_identity).collect::<HashSet<_>>());
    let present = LazyCell::new(|| {
        origins(shards).filter(|origin| !origin.is_past).map(|origin| &origin.path).collect::<HashSet<_>>()
    });
    let mut past_paths = HashSet::default();

    let mut summary = Summary { partial_sets: partial_sets(shards), ..Summary::default() };
    let counted = origins(shards).filter(|origin| origin.source.is_some() || origin.malformed > 0);
    for (source, origins) in &counted.chunk_by(|origin| origin.source.as_deref().unwrap_or(Summary::NO_SOURCE)) {
        let total = summary.sources.entry(source.to_owned()).or_default();
        for origin in origins {
            let is_another_file = !origin.is_past || !present.contains(&origin.path) && past_paths.insert(&origin.path);
            total.files += u64::from(is_another_file);
            add_origin(total, origin, |session| sessions.contains(&session));
        }
    }
    for (source, fragments) in &fragments(shards).chunk_by(|fragment| &*fragment.source) {
        let ledger = &mut summary.sources.entry(source.to_owned()).or_default().ledger;
        for fragment in fragments {
            ledger.records += u64::from(fragment.records) + fragment.extras.malformed;
            ledger.kept += u64::from(fragment.records).saturating_sub(fragment.extras.superseded);
            ledger.duplicate += fragment.extras.superseded;
            ledger.malformed += fragment.extras.malformed;
        }
    }
    summary
}

fn add_origin(total: &mut SourceSummary, origin: &Origin, was_read: impl Fn(i64) -> bool) {
    let ledger = &mut total.ledger;
    // With its fragments' records, this is the count that was made of the file itself.
    ledger.records += origin.loose_records().saturating_add_signed(origin.unaccounted);
    ledger.duplicate += origin.duplicate;
    ledger.malformed += origin.malformed;
    ledger.ignored += add_counts(&mut total.ignored, &origin.ignored) + add_counts(&mut total.unknown, &origin.unknown);
    match origin.replayed {
        None => {}
        Some(replayed) if was_read(replayed.session) => ledger.duplicate += replayed.records,
        Some(replayed) => {
            ledger.ignored += replayed.records;
            *total.ignored.entry(UNREAD_PARENT.into()).or_default() += replayed.records;
        }
    }
}

/// Returns how much was added.
fn add_counts(total: &mut BTreeMap<String, u64>, counts: &BTreeMap<String, u64>) -> u64 {
    for (label, count) in counts {
        *total.entry(label.clone()).or_default() += count;
    }
    counts.values().sum()
}
