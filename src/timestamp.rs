//! A time as a user writes it.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::model::time::{REPRESENTABLE, format, parse};

/// An instant. It parses from a date, a time that is in UTC unless it has an offset, or a span before now such as `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The instant this many microseconds after the start of 1970 in UTC.
    pub fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// Microseconds since the start of 1970 in UTC.
    pub fn micros(self) -> i64 {
        self.0
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let completed = ["", "Z", ":00Z", "T00:00:00Z"].iter().find_map(|ending| parse(&format!("{text}{ending}")));
        let advice =
            "write a date such as 2025-12-24, a time such as 2025-12-24T09:30:00Z, or a span such as 12h, 7d or 2w";
        completed.or_else(|| ago(text)).map(Self).ok_or_else(|| Error::usage(advice))
    }
}

/// There is no `m`, which some would take for minutes and others for months.
fn ago(span: &str) -> Option<i64> {
    let (count, unit) = span.split_at(span.find(|letter: char| !letter.is_ascii_digit())?);
    let minutes = match unit.trim().trim_end_matches('s') {
        "min" | "minute" => 1,
        "h" | "hour" => 60,
        "d" | "day" => 24 * 60,
        "w" | "week" => 7 * 24 * 60,
        _ => return None,
    };
    let micros = count.parse::<i64>().ok()?.checked_mul(minutes * 60_000_000)?;
    Some(chrono::Utc::now().timestamp_micros() - micros).filter(|micros| REPRESENTABLE.contains(micros))
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&format(self.0))
    }
}
