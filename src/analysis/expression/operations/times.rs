//! The calendar, in UTC. These work on a day's number since 1970, which no engine's time zone can shift.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime, Timelike};

use super::operation::{Operation, rows};
use crate::analysis::expression::value::Type::{Clock, Integer, Text, Time};
use crate::analysis::expression::value::Value;
use crate::timestamp::Timestamp;

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The years 1 to 9999. A time outside them is null.
pub const CALENDAR: RangeInclusive<i64> = -719_162 * DAY..=2_932_897 * DAY - 1;

fn date(day: &Value) -> Option<NaiveDate> {
    Some(DateTime::from_timestamp_micros(day.integer()?.checked_mul(DAY)?)?.date_naive())
}

fn part(row: &[&Value], of: fn(NaiveDate) -> i64) -> Option<Value> {
    Some(Value::Integer(of(date(row[0])?)))
}

pub static DAY_NUMBER: Operation =
    rows("day", &[Time], Integer, |row| Some(Value::Integer(row[0].integer()?.div_euclid(DAY))))
        // The division rounds towards zero, so the time is first moved to after the year 1.
        .duckdb("(({0} + 62135596800000000) // 86400000000 - 719162)")
        .spark("(({0} + 62135596800000000L) DIV 86400000000L - 719162L)");

pub static TIME_OF_DAY: Operation =
    rows("time", &[Time], Clock, |row| Some(Value::Integer(row[0].integer()?.rem_euclid(DAY))))
        .sql("(({0} + 62135596800000000) % 86400000000)");

#[rustfmt::skip]
pub static PARTS_OF_A_DATE: &[Operation] = &[
    rows("year", &[Integer], Integer, |row| part(row, |date| date.year().into()))
        .duckdb("year(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(year(date_from_unix_date({0})) AS BIGINT)"),
    rows("isoyear", &[Integer], Integer, |row| part(row, |date| date.iso_week().year().into()))
        .duckdb("isoyear(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(extract(YEAROFWEEK FROM date_from_unix_date({0})) AS BIGINT)"),
    rows("quarter", &[Integer], Integer, |row| part(row, |date| (date.month0() / 3 + 1).into()))
        .duckdb("quarter(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(quarter(date_from_unix_date({0})) AS BIGINT)"),
    rows("month", &[Integer], Integer, |row| part(row, |date| date.month().into()))
        .duckdb("month(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(month(date_from_unix_date({0})) AS BIGINT)"),
    rows("week", &[Integer], Integer, |row| part(row, |date| date.iso_week().week().into()))
        .duckdb("week(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(weekofyear(date_from_unix_date({0})) AS BIGINT)"),
    rows("day", &[Integer], Integer, |row| part(row, |date| date.day().into()))
        .duckdb("day(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(day(date_from_unix_date({0})) AS BIGINT)"),
    rows("doy", &[Integer], Integer, |row| part(row, |date| date.ordinal().into()))
        .duckdb("dayofyear(DATE '1970-01-01' + CAST({0} AS INTEGER))")
        .spark("CAST(dayofyear(date_from_unix_date({0})) AS BIGINT)"),
    // The year 1 starts on a Monday.
    rows("isodow", &[Integer], Integer, |row| part(row, |date| date.weekday().number_from_monday().into()))
        .sql("(({0} + 719162) % 7 + 1)"),
    rows("dow", &[Integer], Integer, |row| part(row, |date| date.weekday().num_days_from_sunday().into()))
        .sql("(({0} + 719163) % 7)"),
];

/// From a day's number to a day's number. A day that the month lacks becomes its last.
pub static ADD_MONTHS: Operation = rows("months", &[Integer, Integer], Integer, |row| {
    let (from, count) = (date(row[0])?, row[1].integer()?);
    let months = Months::new(count.unsigned_abs().try_into().ok()?);
    let to = if count < 0 { from.checked_sub_months(months) } else { from.checked_add_months(months) }?;
    Some(Value::Integer(row[0].integer()? + (to - from).num_days()))
})
.duckdb("(CAST(DATE '1970-01-01' + CAST({0} AS INTEGER) + to_months({1}) AS DATE) - DATE '1970-01-01')")
.spark("CAST(unix_date(add_months(date_from_unix_date({0}), {1})) AS BIGINT)");

pub static DAY_TO_TEXT: Operation = rows("CAST", &[Integer], Text, |row| Some(Value::Text(date(row[0])?.to_string())))
    .duckdb("CAST(DATE '1970-01-01' + CAST({0} AS INTEGER) AS STRING)")
    .spark("CAST(date_from_unix_date({0}) AS STRING)");

pub static CLOCK_TO_TEXT: Operation = rows("CAST", &[Clock], Text, |row| {
    Some(Value::Text(DateTime::from_timestamp_micros(row[0].integer()?)?.format("%T%.6f").to_string()))
})
.duckdb("strftime(make_timestamp(CAST({0} AS BIGINT)), '%H:%M:%S.%f')")
.spark(
    "CASE WHEN {0} IS NOT NULL THEN format_string('%02d:%02d:%02d.%06d', \
     {0} DIV 3600000000, {0} DIV 60000000 % 60, {0} DIV 1000000 % 60, {0} % 1000000) END",
);

pub static TEXT_TO_TIME: Operation = rows("a cast of a column's text to a time", &[Text], Time, |row| {
    Some(Value::Integer(row[0].text()?.parse::<Timestamp>().ok()?.micros()))
});

pub static TEXT_TO_CLOCK: Operation = rows("a cast of a column's text to a time of day", &[Text], Clock, |row| {
    let clock: NaiveTime = row[0].text()?.parse().ok()?;
    Some(Value::Integer(i64::from(clock.num_seconds_from_midnight()) * SECOND + i64::from(clock.nanosecond() / 1000)))
});
