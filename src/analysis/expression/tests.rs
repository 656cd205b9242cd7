//! Each expectation is what SQL, or `docs/rules.md` where SQL leaves a choice, says of one small table.

use polars::prelude::*;

use super::{Dialect, Expression, SqlWriter, Type};
use crate::analysis::frame::TIME;
use crate::error::{ErrorKind, Result};
use crate::model::time::parse;

const COLUMNS: &[(&str, Type)] = &[
    ("zero", Type::Integer),
    ("seven", Type::Integer),
    ("most", Type::Integer),
    ("unknown_count", Type::Integer),
    ("rank", Type::Integer),
    ("half", Type::Float),
    ("not_a_number", Type::Float),
    ("word", Type::Text),
    ("yes", Type::Boolean),
    ("start", Type::Time),
];

/// Four rows, alike but for `rank`.
fn table() -> LazyFrame {
    let start = parse("2026-01-31T09:30:15.250Z").unwrap();
    df!["rank" => [Some(2_i64), Some(1), None, Some(2)]].unwrap().lazy().with_columns([
        lit(0).cast(DataType::Int64).alias("zero"),
        lit(7).cast(DataType::Int64).alias("seven"),
        lit(i64::MAX).alias("most"),
        lit(NULL).cast(DataType::Int64).alias("unknown_count"),
        lit(0.5).alias("half"),
        lit(f64::NAN).alias("not_a_number"),
        lit("Añ.b%").alias("word"),
        lit(true).alias("yes"),
        lit(start).cast(TIME).alias("start"),
    ])
}

fn values(text: &str) -> Column {
    let expression = Expression::parse(text, COLUMNS).unwrap_or_else(|error| panic!("{text}: {error}"));
    table().with_column(expression.to_polars().alias("value")).collect().unwrap().column("value").unwrap().clone()
}

#[track_caller]
fn assert_true(rules: &[&str]) {
    for rule in rules {
        assert_eq!(values(rule).bool().unwrap().iter().collect::<Vec<_>>(), [Some(true); 4], "{rule}");
    }
}

#[track_caller]
fn assert_null(expressions: &[&str]) {
    for expression in expressions {
        assert_eq!(values(expression).null_count(), 4, "{expression}");
    }
}

#[test]
fn arithmetic_keeps_the_order_of_any_number_of_rows() {
    let sum = Expression::parse("rank + seven + 1", COLUMNS).unwrap().to_polars().alias("sum");
    for rows in [0, 1, 4096, 4097, 10_000_i64] {
        let ranks = df!["rank" => (0..rows).collect::<Vec<_>>()].unwrap().lazy();
        let table = ranks.with_column(lit(7).cast(DataType::Int64).alias("seven")).with_column(sum.clone());
        let sums: Vec<_> = table.collect().unwrap().column("sum").unwrap().i64().unwrap().into_no_null_iter().collect();
        assert_eq!(sums, (8..rows + 8).collect::<Vec<_>>());
    }
}

#[test]
fn integers_have_64_bits_and_stay_exact() {
    assert_true(&[
        "30*24*60*60*1000 = 2592000000",
        "seven * 1000000 * 1000000 = 7000000000000",
        "most - 1 < most",
        "-most - 1 = -9223372036854775808",
        "most < 99999999999999999999",
    ]);
}

#[test]
fn an_undefined_value_is_null() {
    assert_null(&["seven / zero", "zero * 1.0 / zero", "seven % zero", "seven // zero", "half % zero", "not_a_number"]);
    assert_null(&["most + 1", "most * 2", "-most - 2", "abs(-most - 1)", "(-most - 1) // -1", "1e308 * seven"]);
    assert_null(&["sqrt(-seven)", "ln(zero)", "power(zero, -1)", "exp(most)", "acos(seven)"]);
    assert_null(&["CAST(word AS BIGINT)", "CAST(most AS INT)", "CAST(most * 1.0 AS BIGINT)", "CAST('nan' AS DOUBLE)"]);
    assert_null(&["start + INTERVAL '9000 years'", "sum(most)"]);
}

#[test]
fn division_is_exact_and_the_rest_goes_towards_zero() {
    assert_true(&[
        "seven / 2 = 3.5",
        "-seven // 2 = -3",
        "-seven % 2 = -1",
        "seven % -2 = 1",
        "CAST(-3.9 AS INT) = -3",
    ]);
}

#[test]
fn a_half_rounds_away_from_zero() {
    assert_true(&["round(half) = 1", "round(half + 2) = 3", "round(-half) = -1", "round(half / 4, 2) = 0.13"]);
}

#[test]
fn null_is_unknown() {
    assert_true(&[
        "(unknown_count > 0) IS NOT TRUE",
        "(unknown_count > 0) IS NOT FALSE",
        "(unknown_count > 0) IS UNKNOWN",
        "NOT ((unknown_count > 0) IS TRUE)",
        "unknown_count IS DISTINCT FROM 0",
        "unknown_count IS NOT DISTINCT FROM NULL",
        "unknown_count > 0 OR yes",
        "NOT (unknown_count > 0 AND NOT yes)",
        "seven IN (NULL, 7)",
        "seven NOT BETWEEN unknown_count AND 3",
        "greatest(unknown_count, seven, 1) = 7 AND least(unknown_count, seven) = 7",
        "concat_ws('-', NULL, 'a', unknown_count, seven) = 'a-7'",
    ]);
    assert_null(&[
        "seven NOT IN (1, NULL)",
        "unknown_count IN (1)",
        "seven BETWEEN unknown_count AND 9",
        "word || NULL",
    ]);
}

#[test]
fn is_distinct_from_binds_more_tightly_than_and_and_or() {
    assert_true(&["NOT (yes IS DISTINCT FROM true AND false)", "yes IS NOT DISTINCT FROM false OR true"]);
    assert_true(&["NOT (false IS NOT DISTINCT FROM true AND false)", "NOT yes AND yes IS DISTINCT FROM yes OR yes"]);
}

#[test]
fn times_are_read_as_they_are_printed_and_are_in_utc() {
    assert_true(&[
        "start = '2026-01-31T09:30:15.250Z'",
        "'2026-01-31T11:30:15.25+02:00' = start",
        "start BETWEEN '2026-01-31' AND '2026-01-31 09:31'",
        "start IN ('2026-01-31 09:30:15.250')",
        "CAST(start AS DATE) = DATE '2026-01-31'",
        "start + INTERVAL '1 month' = '2026-02-28T09:30:15.250Z'",
        "start - TIMESTAMP '2026-01-31' > INTERVAL '9 hours 30 minutes'",
        "EXTRACT(hour FROM start) = 9 AND date_part('dow', start) = 6",
        "strftime(start, '%d/%m') = '31/01'",
    ]);
}

#[test]
fn only_a_pattern_is_a_pattern() {
    assert_true(&[
        "word LIKE 'A_.%'",
        "word NOT LIKE 'A.%'",
        "word ILIKE 'aÑ%'",
        "word LIKE '%!%' ESCAPE '!'",
        "word ~ '[.]b'",
        "strpos(word, '.') = 3",
        "right(word, 9) = word AND substr(word, seven - 5) = 'ñ.b%'",
    ]);
}

#[test]
fn names_ignore_case_and_comments_are_skipped() {
    assert_true(&["/* a; */ SEVEN = \"seven\" -- b"]);
    assert_eq!(Expression::parse("ZERO < Seven + zero", COLUMNS).unwrap().columns(), ["seven", "zero"]);
}

#[test]
fn windows_follow_sql_on_ties_and_nulls() {
    let integers = |text| values(text).i64().unwrap().iter().collect::<Vec<_>>();
    // `rank` is 2, 1, null, 2.
    assert_eq!(integers("sum(rank) OVER (ORDER BY rank)"), [5, 1, 5, 5].map(Some));
    assert_eq!(integers("sum(rank) OVER (ORDER BY rank ROWS UNBOUNDED PRECEDING)"), [3, 1, 5, 5].map(Some));
    assert_eq!(integers("rank() OVER (ORDER BY rank DESC)"), [1, 3, 4, 1].map(Some));
    assert_eq!(integers("count(*) OVER (PARTITION BY rank)"), [2, 1, 1, 2].map(Some));
    assert_true(&["avg(rank) = 5 / 3", "median(rank) = 2", "count(DISTINCT rank) = 2", "sum(1) = 4"]);
}

#[test]
fn what_would_mislead_is_refused_with_advice() {
    for (rule, advice) in [
        ("5 < seven < 9", "AND"),
        ("5 < seven = 1", "AND"),
        ("start > 2030-12-24", "in quotes"),
        ("start > 1767225600", "in quotes"),
        ("start > '2026-02-30'", "2025-12-24"),
        ("start - start > 1000", "INTERVAL"),
        ("seven = 1 OR 2", "in full"),
        ("word = \"hello\"", "single quotes"),
        ("seven IN (SELECT * FROM read_parquet('x'))", "aggregate"),
        ("array_length([(SELECT 1)]) = 1", "aggregate"),
        ("start > now()", "write the time out"),
        ("seven", "compare it"),
    ] {
        let error = Expression::condition(rule, COLUMNS).expect_err(rule);
        assert_eq!(error.kind(), ErrorKind::Usage, "{rule}");
        assert!(error.hint().unwrap_or_default().contains(advice), "{rule}: {:?}", error.hint());
    }
    for rule in ["yes) OR (yes", "yes; yes", "word ~ '('", "seven > '3'", ""] {
        assert!(Expression::condition(rule, COLUMNS).is_err(), "{rule}");
    }
}

#[test]
fn a_long_rule_works_and_a_deep_one_is_refused() {
    assert_true(&[&format!("{}yes", "seven = 1 OR ".repeat(500))]);
    for (before, after) in [("(", ")"), ("", " + 1"), ("", "::int"), ("NOT ", ""), ("", " IS TRUE")] {
        let rule = format!("{}seven{}", before.repeat(20_000), after.repeat(20_000));
        assert!(Expression::parse(&rule, COLUMNS).is_err(), "{before}{after}");
    }
}

fn in_sql(text: &str, dialect: Dialect) -> Result<String> {
    SqlWriter::new(dialect, "rank").write(&Expression::parse(text, COLUMNS)?)
}

#[test]
fn an_engines_text_grows_in_step_with_the_rule() {
    let nested = |levels| format!("{}half{}", "round(1 / ".repeat(levels), ")".repeat(levels));
    for dialect in [Dialect::Duckdb, Dialect::Spark] {
        let length = |levels| in_sql(&nested(levels), dialect).unwrap().len();
        assert!(length(20) < 3 * length(10));
    }
}

#[test]
fn what_another_engine_would_read_otherwise_is_not_written_for_it() {
    for rule in ["CAST(half AS TEXT) = '0.5'", "word ~ '[[:alpha:]]'", "strftime(start, '%Y') = '2026'"] {
        assert_eq!(in_sql(rule, Dialect::Spark).expect_err(rule).kind(), ErrorKind::Usage);
    }
}
