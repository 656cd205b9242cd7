//! What a file's name says, where its content cannot.

use std::sync::LazyLock;

use regex::Regex;

/// True for the name of a file that is likely to hold sessions, unlike a README or a log.
pub fn suggests_capture(name: &str) -> bool {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        let (kinds, packing) = ("jsonl?|ndjson|parquet|traj|eval|db|sqlite|zip|tar|tgz|7z", r"gz|zst|xz|bz2|lz4|\d+");
        Regex::new(&format!(r"(?i)\.({kinds})(\.({packing}))*$")).expect("valid")
    });
    ENDING.is_match(name)
}
