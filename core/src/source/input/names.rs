//! What a file's name says, where its content cannot.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::compression::plain_name;

/// True for the name of a file that is likely to hold sessions, unlike a README or a log.
pub fn suggests_capture(name: &str) -> bool {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        let (kinds, packing) =
            ("jsonl?|ndjson|parquet|arrow|feather|traj|eval|db|sqlite|zip|tar|tgz|7z", r"gz|zst|xz|bz2|lz4|\d+");
        Regex::new(&format!(r"(?i)\.({kinds})(\.({packing}))*$")).expect("valid")
    });
    ENDING.is_match(name)
}

static SHARD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.*[-_.])?([0-9]+)([-_]of[-_])([0-9]+)(?:-[0-9a-f]+)?(\..*)?$").expect("valid"));

/// The place of a file such as `train-00001-of-00005.parquet` in its set.
pub struct ShardName {
    /// What all the set's files have in common: `train-*-of-00005.parquet`.
    pub set: String,
    /// Some writers count from 0, and some from 1.
    pub number: u32,
    pub total: u32,
}

impl ShardName {
    pub fn of(name: &str) -> Option<Self> {
        if !name.contains("-of-") && !name.contains("_of_") {
            return None;
        }
        let parts = SHARD.captures(plain_name(name))?;
        let [start, number, of, total, ending] =
            [1, 2, 3, 4, 5].map(|at| parts.get(at).map_or("", |part| part.as_str()));
        // `best-1-of-5` and `sample-100-of-500` are whole files.
        let is_padded = number.len() == total.len() && (total.starts_with('0') || total.len() >= 5);
        let says_so = ["shard", "part"].iter().any(|word| start.trim_end_matches(['-', '_', '.']).ends_with(word));
        let set = format!("{start}*{of}{total}{ending}");
        let (number, total) = (number.parse().ok()?, total.parse().ok()?);
        ((is_padded || says_so) && number <= total).then_some(Self { set, number, total })
    }

    /// A set is taken to count from 0, unless it has a file whose number is the total.
    pub fn first_number(numbers: &BTreeSet<u32>, total: u32) -> u32 {
        u32::from(numbers.contains(&total))
    }

    /// A shard's name with another number and total, which are padded as its own are.
    pub fn renumbered(name: &str, number: u32, total: u32) -> Option<String> {
        let parts = SHARD.captures(name)?;
        let (old_number, old_total) = (parts.get(2)?, parts.get(4)?);
        let width = if old_total.as_str().starts_with('0') || old_total.len() >= 5 { old_total.len() } else { 0 };
        let (start, of, rest) = (&name[..old_number.start()], &parts[3], &name[old_total.end()..]);
        Some(format!("{start}{number:0width$}{of}{total:0width$}{rest}"))
    }
}
