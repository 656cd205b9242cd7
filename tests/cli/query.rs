use serde_json::json;

use crate::support::*;

#[test]
fn every_named_query_runs_and_agrees_between_captures_and_archive() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @ --out archive");
    let names = sandbox.table("query --list", "name");
    assert_eq!(items(&names).len(), std::fs::read_dir(samples().join("../queries")).unwrap().count());
    for name in items(&names) {
        assert_eq!(sandbox.json(&format!("query {name} @")), sandbox.json(&format!("query {name} archive")), "{name}");
    }
    assert_eq!(
        by_name(&sandbox.json("query active-cascade @audit102"), "rule", "dropped"),
        json!({"minEvents": 74, "requireWorkerSpawn": 20, "requireReview": 5})
    );
    assert_like(
        &sandbox.json("query cascade @audit102"),
        json!([{"sessions": 102, "after_min_events": 28, "after_worker_spawn": 8, "after_review": 3}]),
    );
    assert_like(
        &sandbox.json("query tool-usage @codex"),
        json!([{"tool": "exec_command", "calls": 1, "errors": 1, "error_percent": 100.0}]),
    );
    assert_like(
        &sandbox.json("query tokens-by-model @codex"),
        json!([{"model": "demo-code", "input_tokens": 900, "output_tokens": 70}]),
    );
}

#[test]
fn sql_sees_every_table_under_the_selection() {
    let sandbox = Sandbox::new();
    let count = |from: &str, rest: &str| {
        sandbox.table(&format!("query 'SELECT count(*) AS n FROM {from}' {rest}"), "n")[0].clone()
    };
    assert_eq!(count("events", "@audit102"), 457);
    assert_eq!(count("events", "@audit102 --session ses_4b86f0867"), 33);
    assert_eq!(
        count("sessions s JOIN events e ON s.session_id = e.session_id WHERE passed", "@audit102"),
        33 + 21 + 31
    );
    assert_eq!(count("verdicts", "@audit102"), 102 * 3);
    assert_eq!(count("verdicts", "@audit102 --profile all"), 0);
    assert_eq!(count("findings", "@codex"), 1);
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    sandbox.run("query tool-usag @codex").says(2, &["`tool-usage`"]);
    sandbox.run("query 'SELECT sesion_id FROM sessions' @codex").says(2, &["`sesion_id`", "`session_id`"]);
    sandbox.run("query 'SELECT * FROM sesions' @codex").says(2, &["`sesions`", "`sessions`"]);
    sandbox.run("query 'SELECT FROM WHERE' @codex").says(2, &["hint:"]);
}

#[test]
fn an_error_speaks_of_the_query_and_not_of_polars() {
    let sandbox = Sandbox::new();
    for (sql, words) in [
        ("SELECT tool FROM sessions", "no column `tool`"),
        ("SELECT payload ->> tool FROM events", "inside JSON"),
        ("SELECT 1 FROM sessions s WHERE EXISTS (SELECT 1 FROM events e WHERE e.seq > s.events)", "inner.a = outer.b"),
        ("SELECT source + 1 FROM sessions", "text and integer"),
        ("SELECT 1 FROM sessions WHERE source SIMILAR TO source", "source SIMILAR TO source"),
        ("SELECT 1 FROM sessions WHERE 5 < events < 9", "chained"),
        ("SELECT 1 FROM sessions WHERE start_time > 2030-12-24", "in quotes"),
        ("SELECT 1 FROM sessions WHERE events IN (SELECT * FROM read_parquet(file))", "only sessift's tables"),
    ] {
        let run = sandbox.run(&format!("query '{sql}' @codex"));
        run.says(2, &[words]);
        assert!(
            !["Ident", "dtype", "Series", "valid columns"].iter().any(|word| run.err.contains(word)),
            "{}",
            run.err
        );
    }
}

#[test]
fn a_limit_takes_the_first_groups_by_key_and_ties_keep_that_order() {
    let sandbox = Sandbox::new();
    let ids = |sql: &str| sandbox.table(&format!("query '{sql}' @audit102"), "session_id");
    let first_three = ids("SELECT session_id FROM sessions ORDER BY session_id LIMIT 3");
    assert_eq!(ids("SELECT session_id, count(*) FROM events GROUP BY session_id LIMIT 3"), first_three);
    assert_eq!(ids("SELECT * FROM (SELECT session_id FROM events GROUP BY 1 LIMIT 3) AS t"), first_three);
    assert_eq!(
        ids("SELECT session_id, count(*) FROM events GROUP BY 1 ORDER BY count(*) LIMIT 3"),
        ids("SELECT session_id FROM sessions ORDER BY events, session_id LIMIT 3")
    );
}

#[test]
fn arithmetic_and_null_logic_are_a_rules_even_in_a_subquery() {
    let sql = "SELECT * FROM (SELECT 30*24*60*60*1000 AS month, -7 % (events / events * 3) AS remainder, \
        events / 0 AS undefined, events * 9223372036854775807 AS overflow, round(2.5) AS half, \
        (reviews > 0) IS NOT TRUE AS unreviewed FROM sessions) AS t WHERE undefined IS NULL";
    let expected = json!([{
        "month": 2_592_000_000_i64, "remainder": -1.0, "undefined": null, "overflow": null, "half": 3.0,
        "unreviewed": true,
    }]);
    assert_eq!(Sandbox::new().json(&format!("query '{sql}' @opencode")), expected);
}

#[test]
fn an_expression_is_headed_by_its_text_and_headings_may_repeat() {
    let sandbox = Sandbox::new();
    let command = "query 'SELECT source, source, count(*), min(events), max(events) FROM sessions GROUP BY 1' @codex";
    let csv = sandbox.ok(&format!("{command} --format csv"));
    assert_eq!(csv.lines().next(), Some("source,source,count(*),min(events),max(events)"));
    assert_like(&sandbox.json(command), json!([{"source": "codex", "source_2": "codex", "count(*)": 1}]));
}

#[test]
fn a_long_condition_runs_and_a_deep_one_is_refused() {
    let sandbox = Sandbox::new();
    let query = |condition: String| format!("query 'SELECT count(*) AS n FROM sessions WHERE {condition}' @codex");
    assert_eq!(sandbox.table(&query(format!("{}events > 0", "events < 0 OR ".repeat(1000))), "n"), json!([1]));
    assert_eq!(sandbox.table(&query(format!("events{} > 0", " + 1".repeat(126))), "n"), json!([1]));
    sandbox.run(&query(format!("events{} > 0", " + 1".repeat(1000)))).says(2, &["too deeply"]);
}

#[test]
fn a_constant_is_summed_once_for_each_row() {
    let sandbox = Sandbox::new();
    let rows = |sql: &str| sandbox.table(&format!("query \"{sql}\" @audit102"), "n");
    assert_eq!(rows("SELECT sum(2) AS n FROM sessions"), json!([204]));
    assert_eq!(rows("SELECT sum(1) AS n FROM sessions WHERE events < 0"), json!([null]));
    assert_eq!(rows("SELECT passed, sum(1) AS n FROM sessions GROUP BY passed ORDER BY sum(1)"), json!([3, 99]));
    assert_eq!(rows("SELECT sum(1) OVER (PARTITION BY passed) AS n FROM sessions WHERE passed"), json!([3, 3, 3]));
}

#[test]
fn a_time_and_a_length_of_time_are_not_compared_with_a_bare_number() {
    let sandbox = Sandbox::new();
    for (condition, hint) in
        [("start_time > 20301224", "in quotes"), ("(end_time - start_time) > 60000", "duration_ms")]
    {
        sandbox.run(&format!("query 'SELECT * FROM sessions WHERE {condition}' @audit102")).says(2, &[hint]);
    }
    let matching = |condition: &str| sandbox.json(&format!("sessions @audit102 --matching '{condition}'"));
    assert_eq!(matching("end_time::date - start_time::date = 0"), matching("end_time::date = start_time::date"));
}

#[test]
fn a_keyword_in_a_string_leaves_the_rows_in_their_order() {
    use crate::support::runs::said;
    let sandbox = Sandbox::new();
    sandbox.lines("in/rows.jsonl", &[json!({"messages": [said("user", "z join"), said("assistant", "a join")]})]);
    let texts = sandbox.table(r#"query "SELECT text FROM events WHERE text LIKE '%join%'" in"#, "text");
    assert_eq!(texts, json!(["z join", "a join"]));
}

#[test]
fn nesting_that_would_take_polars_for_ever_is_refused() {
    let sandbox = Sandbox::new();
    for (open, close) in [("nullif(", ", 9)"), ("CAST(", " AS int)")] {
        let query = |depth| {
            format!("query 'SELECT {}1{} AS n FROM sessions LIMIT 1' @codex", open.repeat(depth), close.repeat(depth))
        };
        assert_eq!(sandbox.table(&query(4), "n"), json!([1]));
        sandbox.run(&query(48)).says(2, &["nested too deeply"]);
    }
}

#[test]
fn what_would_end_the_process_is_refused() {
    let sandbox = Sandbox::new();
    let doubled: String =
        (0..40).map(|n| format!(", t{} AS (SELECT * FROM t{n} UNION ALL SELECT * FROM t{n})", n + 1)).collect();
    for (sql, words) in [
        (format!("SELECT CAST(1 AS INT{})", "[]".repeat(30_000)), "too deeply"),
        (format!("SELECT CAST(1 AS {}INT{})", "ARRAY<".repeat(15_000), " >".repeat(15_000)), "too deeply"),
        (format!("SELECT CAST(1 AS {}INT{})", "Nullable(".repeat(12_000), ")".repeat(12_000)), "too deeply"),
        (format!("SELECT {}1", "INTERVAL ".repeat(10_000)), "too deeply"),
        (format!("SELECT CASE {}END", "WHEN true THEN 1 ".repeat(5000)), "too deeply"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(5000)), "more than 1000"),
        (format!("WITH t0 AS (SELECT 1){doubled} SELECT * FROM t40"), "more than 1000"),
        ("SELECT lpad(source, 2000000000) FROM sessions".into(), "at most 10000"),
        ("SELECT rpad(source, events * 2000000000) FROM sessions".into(), "at most 10000"),
    ] {
        sandbox.run(&format!("query '{sql}' @codex")).says(2, &[words]);
    }
    sandbox.run("audit @codex --where 'lpad(source, 2000000000) = source'").says(2, &["at most 10000"]);
    assert_eq!(
        sandbox.table("query 'SELECT lpad(source, 7) AS padded FROM sessions' @codex", "padded"),
        json!(["  codex"])
    );
}

#[test]
fn a_date_that_cannot_be_written_is_null() {
    let sql = "SELECT CAST(1767603601 AS DATE) AS far, CAST(1 AS DATE) AS near FROM sessions";
    assert_eq!(Sandbox::new().json(&format!("query '{sql}' @codex")), json!([{"far": null, "near": "1970-01-02"}]));
}

#[test]
fn a_test_for_distinct_values_does_not_reorder_the_rows() {
    let sandbox = Sandbox::new();
    let rows =
        |test: &str| sandbox.json(&format!("query 'SELECT events FROM sessions WHERE reviews {test} 0' @audit102"));
    assert_eq!(rows("IS DISTINCT FROM"), rows("<>"));
}

#[test]
fn a_condition_selects_the_same_sessions_wherever_it_stands() {
    let sandbox = Sandbox::new();
    sandbox.ok("export @audit102 @codex --out archive");
    let joined = "sessions t JOIN sessions s ON s.session_id = t.session_id";
    // `@` marks a column.
    let column = regex::Regex::new(r"@(\w+)").unwrap();
    for condition in [
        "CAST(@events / 4 AS INT) = 2",
        "substr(@source, 0, 2) = 'c'",
        "(@Reviews > 0) IS NOT TRUE",
        "@start_time + INTERVAL '1 month' > '2000-01-01T09:30:00+02:00' AND @events // 7 = 4",
        "CAST(@events - 1 AS BOOLEAN) OR @source ILIKE 'C%'",
    ] {
        let [plain, of_s] = ["", "s."].map(|table| condition.replace('@', table));
        let of_group = column.replace_all(condition, "max($1)");
        let expected = items(&sandbox.json(&format!("sessions archive --matching \"{plain}\""))).len();
        assert!((1..103).contains(&expected), "{plain}");
        for from in [
            format!("count(*) AS n FROM {joined} WHERE {of_s}"),
            format!("count(*) AS n FROM {joined} AND ({of_s})"),
            format!("count(s.events) AS n FROM {} AND ({of_s})", joined.replace("JOIN", "LEFT JOIN")),
            format!("count(*) FILTER (WHERE {plain}) AS n FROM sessions"),
            format!("sum(CASE WHEN {plain} THEN 1 ELSE 0 END) AS n FROM sessions"),
            format!("count(*) AS n FROM (SELECT session_id FROM sessions GROUP BY 1 HAVING {of_group}) q"),
        ] {
            assert_eq!(sandbox.table(&format!("query \"SELECT {from}\" archive"), "n"), json!([expected]), "{from}");
        }
    }
}

#[test]
fn an_outer_join_keeps_the_rows_that_fail_its_conditions() {
    let sandbox = Sandbox::new();
    let count = |join: &str| {
        let on = "a.session_id = b.session_id AND b.passed AND a.events >= b.events";
        sandbox.table(
            &format!("query 'SELECT count(*) AS n FROM sessions a {join} JOIN sessions b ON {on}' @audit102"),
            "n",
        )
    };
    // Three of the 102 pass.
    for (join, rows) in [("INNER", 3), ("LEFT", 102), ("RIGHT", 102), ("FULL", 201), ("SEMI", 3), ("ANTI", 99)] {
        assert_eq!(count(join), json!([rows]), "{join}");
    }
}

#[test]
fn a_group_is_tested_by_its_key_and_counted_under_a_constant_filter() {
    let sql = "SELECT count(*) FILTER (WHERE 1 = 1) AS n FROM sessions GROUP BY passed HAVING NOT passed";
    assert_eq!(Sandbox::new().table(&format!("query '{sql}' @audit102"), "n"), json!([99]));
}

#[test]
fn a_long_union_keeps_every_row_and_the_names_of_its_first_select() {
    let selects = (1..=100).map(|n| format!("SELECT {} AS n{n}", n % 50)).collect::<Vec<_>>();
    for (operator, rows) in [(" UNION ALL ", 100), (" UNION ", 50)] {
        let found = Sandbox::new().json(&format!("query '{} ORDER BY n1 DESC' @codex", selects.join(operator)));
        assert_eq!((items(&found).len(), &found[0]), (rows, &serde_json::json!({"n1": 49})));
    }
}
