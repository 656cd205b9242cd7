"""A rule gives one verdict in sessift, DuckDB and Spark, whatever the values, the time zone and the archive's path."""

import json
import os
import shutil
import sys

import duckdb
import pyarrow.parquet
import pytest
from conftest import REPOSITORY, SAMPLES, offline, sessift, sessift_json, spawn_line, write_lines
from random_rules import rules, write_sessions
from test_engines import SPARK

# Set SESSIFT_SEED to try other rules.
SEED = int(os.environ.get("SESSIFT_SEED", "0"))
BATCHES, BATCH = 40, 75
ODD_FOLDERS = ["a[1]", "a*", "a?", "a{1,2}", "source=box1/a", "it's ${x} 100%"]
FAMILY_RULES = [
    "is_child",
    "parent_id IS NULL",
    "epic_id = 'z'",
    "name IS NULL",
    "members = 2",
    "last_activity IS NULL",
]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = tmp_path_factory.mktemp("extremes")
    write_sessions(root / "captures")
    sessift("export", root / "captures", "--out", root / "archive")
    return root / "archive"


def profile(path, conditions):
    lines = [f"r{index} = {json.dumps(condition, ensure_ascii=False)}" for index, condition in enumerate(conditions)]
    path.write_text("\n".join(['extends = "all"', "[rules]", *lines]))
    return ["--profile", path]


def binarys_verdicts(*arguments):
    """True, false or None, by session and the rule's number."""
    rows = sessift_json("query", "SELECT session_id, step, passed, not_recorded FROM verdicts", *arguments)
    return {(row["session_id"], row["step"] - 1): None if row["not_recorded"] else row["passed"] for row in rows}


def engines_verdicts(rows):
    return {(row["session_id"], int(key[5:])): row[key] for row in rows for key in row if key.startswith("rule_")}


def in_duckdb(*arguments, select="FROM session_verdicts"):
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'America/New_York'")
    # The last statement counts the cascade, which is slow for many rules and is checked elsewhere.
    views = sessift("sql", "--dialect", "duckdb", *arguments).split("CREATE OR REPLACE TEMPORARY VIEW verdicts")[0]
    connection.execute(views)
    return connection.sql(select).to_arrow_table().to_pylist()


def differences(conditions, expected, found):
    assert expected.keys() == found.keys()
    differing = [key for key in expected if expected[key] != found[key]]
    return {conditions[rule]: (session, expected[session, rule], found[session, rule]) for session, rule in differing}


def test_the_sessions_have_nulls_zeros_and_extremes(archive):
    sessions = sessift_json("sessions", archive)
    tokens = {session["output_tokens"] for session in sessions}
    assert {None, 0} <= tokens and max(tokens - {None}) >= 2**31
    assert {None, "0001-01-01T00:00:00.000Z"} <= {session["start_time"] for session in sessions}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_rules_give_the_same_verdicts_in_duckdb(archive, tmp_path, batch):
    conditions = rules(SEED * 1000 + batch, BATCH)
    arguments = [archive, *profile(tmp_path / "p.toml", conditions)]
    expected = binarys_verdicts(*arguments)
    assert set(expected.values()) == {True, False, None}
    assert differences(conditions, expected, engines_verdicts(in_duckdb(*arguments))) == {}


# The engines above get their text from sessift. Here DuckDB reads the rule itself, and so is an outside judge.
PLAIN_RULES = [
    "duration_ms < 30::BIGINT * 24 * 60 * 60 * 1000",
    "(reviews > 0) IS NOT TRUE",
    "(tool_calls > 0) IS NOT FALSE",
    "reviews IS DISTINCT FROM 0 AND events > 3 OR tool_calls = 1",
    "NOT tool_calls IS NOT DISTINCT FROM 2 AND events > 3",
    "tool_calls NOT IN (1, NULL)",
    "events NOT BETWEEN reviews AND 3",
    "-events % 3 = -1",
    "-events // 2 = -1",
    "round(events / 2) = 3",
    "round(-events / 8, 2) = -0.63",
    "tool_errors / nullif(tool_calls, 0) > 0.4",
    "model LIKE 'a_c' OR project ILIKE '%É%'",
    "model LIKE 'a!%c' ESCAPE '!'",
    "strpos(model, '.') = 2",
    "right(project, 4) = project",
    "EXTRACT(dow FROM start_time) = 4",
    "CASE WHEN year(start_time) < 9999 THEN start_time + INTERVAL '1 month' < '2026-03-01' END",
    "sum(events) OVER (ORDER BY tool_calls) < 100",
    "events > avg(events) OVER (PARTITION BY source)",
    "events > stddev(events) OVER () * 2",
    "rank() OVER (ORDER BY output_tokens DESC) <= 10",
]


def test_rules_mean_what_duckdb_takes_their_own_text_to_mean(archive, tmp_path):
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    columns = ", ".join(f"({condition}) AS rule_{index}" for index, condition in enumerate(PLAIN_RULES))
    rows = connection.sql(f"SELECT session_id, {columns} FROM '{archive}/sessions/*.parquet'").to_arrow_table()
    found = binarys_verdicts(archive, *profile(tmp_path / "p.toml", PLAIN_RULES))
    assert differences(PLAIN_RULES, engines_verdicts(rows.to_pylist()), found) == {}


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    """The samples, and families whose head is missing or knows less than its members."""
    root = tmp_path_factory.mktemp("families")
    shutil.copytree(SAMPLES, root / "captures", ignore=shutil.ignore_patterns("README.md"))
    for agent, folder, time in [("a", "/z", None), ("b", "/a", "2026-01-01T00:00:00.000Z")]:
        record = {"type": "user", "uuid": agent, "sessionId": "absent", "agentId": agent, "isSidechain": True}
        record |= {"cwd": folder, "timestamp": time, "message": {"content": "go"}}
        write_lines(root / f"captures/absent/subagents/agent-{agent}.jsonl", [record])
    sessift("export", root / "captures", "--out", root / "archive")
    return root / "archive"


def test_a_family_has_the_same_columns_in_duckdb(families):
    expected = sessift_json("query", "SELECT * FROM sessions", families, "--unit", "family")
    assert "/z" in [family["project"] for family in expected]
    times = ["start_time", "end_time", "last_activity"]
    as_printed = ", ".join(f"strftime(timezone('UTC', {name}), '%Y-%m-%dT%H:%M:%S.%gZ') AS {name}" for name in times)
    select = f"SELECT * REPLACE ({as_printed}) FROM sessions ORDER BY source, session_id"
    found = in_duckdb(families, "--unit", "family", select=select)
    assert found == [{name: family[name] for name in found[0]} for family in expected]


@pytest.fixture(scope="module")
def odd_archives(tmp_path_factory):
    """One session in each oddly named archive, beside an archive that those names would match as patterns."""
    root = tmp_path_factory.mktemp("paths")
    for number, folder in enumerate([*ODD_FOLDERS, "a1"]):
        write_lines(root / f"{number}.jsonl", [spawn_line(f"in{number}", 0, {})])
        sessift("export", root / f"{number}.jsonl", "--out", root / folder)
    return [root / folder for folder in ODD_FOLDERS]


def test_a_path_is_not_a_pattern_in_duckdb(odd_archives):
    found = in_duckdb(*odd_archives, select="SELECT source, session_id FROM archived_sessions ORDER BY archive")
    assert found == [{"source": "swarm-tools", "session_id": f"in{number}"} for number in range(len(ODD_FOLDERS))]


@pytest.fixture(scope="module")
def mixed_archives(tmp_path_factory):
    """The released format, and an archive whose tables have one more column, in front of the others."""
    root = tmp_path_factory.mktemp("versions")
    write_lines(root / "new.jsonl", [{"type": "user", "uuid": "u", "sessionId": "new", "message": {"content": "go"}}])
    sessift("export", root / "new.jsonl", "--out", root / "new")
    for file in [*root.glob("new/sessions/*.parquet"), *root.glob("new/events/*.parquet")]:
        table = pyarrow.parquet.read_table(file)
        pyarrow.parquet.write_table(table.add_column(0, "later", [[0.5] * len(table)]), file)
    # As a URL it is not opened, so its changed files are not taken for damage.
    return [REPOSITORY / "tests/archive-v1", f"file://{root}/new"]


def test_archives_with_different_columns_are_read_together_in_duckdb(mixed_archives):
    old = [session["session_id"] for session in sessift_json("sessions", mixed_archives[0])]
    assert sorted(row["session_id"] for row in in_duckdb(*mixed_archives)) == sorted([*old, "new"])


SPARK_DRIVER = """
import json
from pathlib import Path
from pyspark.sql import SparkSession

builder = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", 1)
spark = builder.config("spark.sql.session.timeZone", "America/New_York").getOrCreate()
for number, script in enumerate(sorted(Path().glob("*.sql"))):
    spark.conf.set("spark.sql.ansi.enabled", number % 2 == 0)
    for view in script.read_text().split("CREATE OR REPLACE TEMPORARY VIEW verdicts")[0].split(";\\n\\n")[:-1]:
        spark.sql(view)
    rows = [row.asDict() for row in spark.table("session_verdicts").collect()]
    script.with_suffix(".json").write_text(json.dumps(rows))
"""


def test_spark_gives_the_same_verdicts(archive, families, odd_archives, mixed_archives, tmp_path):
    runs = {f"random{batch}": ([archive], rules(SEED * 1000 + batch, BATCH)) for batch in range(4)}
    runs["plain"] = ([archive], PLAIN_RULES)
    runs["families"] = ([families, "--unit", "family"], [*FAMILY_RULES, "project = '/z'"])
    runs["paths"] = (odd_archives, ["source = 'swarm-tools'"])
    arguments = {name: [*inputs, *profile(tmp_path / f"{name}.toml", own)] for name, (inputs, own) in runs.items()}
    for name, given in [*arguments.items(), ("versions", mixed_archives)]:
        (tmp_path / f"{name}.sql").write_text(sessift("sql", "--dialect", "spark", *given))
    offline([sys.executable, "-B", "-c", SPARK_DRIVER], tmp_path, **SPARK)
    differing = {}
    for name, (_, conditions) in runs.items():
        found = engines_verdicts(json.loads((tmp_path / f"{name}.json").read_text()))
        differing |= differences(conditions, binarys_verdicts(*arguments[name]), found)
    assert differing == {}
    assert len(json.loads((tmp_path / "versions.json").read_text())) == len(in_duckdb(*mixed_archives))
