//! Instants, held as microseconds since 1970 in UTC.

use std::ops::Range;

use chrono::{DateTime, NaiveDate, SecondsFormat};

/// The years 1 to 9999, which every reader of an archive can represent.
pub const REPRESENTABLE: Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;

/// Reads RFC 3339, with any offset and fraction.
pub fn parse(text: &str) -> Option<i64> {
    parse_canonical(text).or_else(|| {
        let parsed = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_str(text, "%FT%T%.f%#z"));
        Some(parsed.ok()?.timestamp_micros()).filter(|micros| REPRESENTABLE.contains(micros))
    })
}

/// Reads exactly the form that [`format`] writes for whole milliseconds.
///
/// Nearly every captured time has this form, and knowing so means its text need not be stored.
pub fn parse_canonical(text: &str) -> Option<i64> {
    const SHAPE: &[u8; 24] = b"0000-00-00T00:00:00.000Z";
    let bytes: &[u8; 24] = text.as_bytes().try_into().ok()?;
    let fits = |(&byte, &shape): (&u8, &u8)| byte.wrapping_sub(shape) <= if shape == b'0' { 9 } else { 0 };
    if !bytes.iter().zip(SHAPE).fold(true, |all, pair| all & fits(pair)) {
        return None;
    }
    let number = |at: Range<usize>| bytes[at].iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
    let date = NaiveDate::from_ymd_opt(number(0..4).cast_signed(), number(5..7), number(8..10))?;
    let time = date.and_hms_milli_opt(number(11..13), number(14..16), number(17..19), number(20..23))?;
    Some(time.and_utc().timestamp_micros()).filter(|micros| REPRESENTABLE.contains(micros))
}

pub fn from_millis(millis: i64) -> Option<i64> {
    millis.checked_mul(1000).filter(|micros| REPRESENTABLE.contains(micros))
}

/// Writes RFC 3339 in UTC, with milliseconds unless more digits are needed.
pub fn format(micros: i64) -> String {
    let digits = if micros % 1000 == 0 { SecondsFormat::Millis } else { SecondsFormat::Micros };
    DateTime::from_timestamp_micros(micros)
        .map_or_else(|| micros.to_string(), |time| time.to_rfc3339_opts(digits, true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_instant_agrees() {
        let one_day_in = 86_400_000_000;
        for text in [
            "1970-01-02T00:00:00.000Z",
            "1970-01-02T00:00:00Z",
            "1970-01-02T02:00:00+02:00",
            "1970-01-02T02:00:00+0200",
            "1970-01-02 00:00:00Z",
        ] {
            assert_eq!(parse(text), Some(one_day_in), "{text}");
        }
        assert_eq!(format(one_day_in), "1970-01-02T00:00:00.000Z");
    }

    #[test]
    fn impossible_and_zoneless_times_are_refused() {
        for text in ["2026-02-30T00:00:00.000Z", "2026-01-01T24:00:00.000Z", "2026-01-01T00:00:00", "soon", ""] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
