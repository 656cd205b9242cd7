"""DuckDB and Spark read the plain Parquet and reach the binary's answers."""

import json
import os
import shutil
import sys
from decimal import Decimal

import duckdb
import pytest
from conftest import REPOSITORY, SAMPLES, offline, sessift, sessift_json, spawn_line, write_lines

PROFILES = ["full-cycle", "spawning", "reviewing", "coordinator", "lenient", "all", "solved"]
NAMED_COUNTS = ["git_history", "test_edits", "destructive", "answer_access"]
COUNTS = ["--count", r"tried=command ~ 'try\d|pytest'", "--count", "late=timestamp > '2026-01-05 09:00:30'"]
FOLLOWED = [
    "--where=last_validation IS DISTINCT FROM 'stale' AND files_edited < 2",
    "--where=coalesce(cost_usd, 0) < 0.02 AND coalesce(active_ms, 0) < 60000",
    "--where=longest_loop + interruptions < 2 AND coalesce(task_attempts, 8) = 8",
]
MEASURES = [
    "--measure=first=min(seq) FILTER (WHERE subtype = 'tool_call') < max(seq) FILTER (WHERE status = 'error')",
    "--measure=mean=avg(length(text)) FILTER (WHERE subtype = 'tool_result')",
    "--measure=end=last(subtype) FILTER (WHERE reply IS NOT NULL)",
    "--where=measure_first IS NOT TRUE",
    "--where=coalesce(measure_mean, 0) < 20",
    "--where=measure_end IS DISTINCT FROM 'tool_result'",
]
OUTCOMES = ["--where=outcome IS DISTINCT FROM 'limit'", "--where=coalesce(agent_version > '0.9.10', true)"]
RISKY = [
    ("Bash", {"command": "cd a && git -C b log -p"}),
    ("Bash", {"command": "rm -rf build"}),
    ("Bash", {"command": "git status"}),
    ("Bash", {"command": "cat /solution/solve.sh"}),
    ("Edit", {"file_path": "/app/tests/a.py"}),
]
FILTERS = [["--profile", profile] for profile in PROFILES] + [
    ["--exclude-tests", "--require-valid", "--where", "violations = 0 AND source <> 'x'", "--where", "duration_ms > 9"],
    ["--unit", "family", "--infer-reviews"],
    ["--profile", "clean", "--max-per-task", "2", "--seed", "7", "--where", "coalesce(task_success_rate, 1) > 0.3"],
    ["--profile", "all", *COUNTS, "--where", "count_tried < 3", "--where", "count_late = 0", "--max-per-task", "3"],
    ["--profile", "all", "--unit", "family", *COUNTS, *FOLLOWED, "--where", "count_tried + count_late <> 2"],
    ["--profile", "all", *FOLLOWED, *(f"--where=count_{name} = 0" for name in NAMED_COUNTS), "--exclude-duplicates"],
    ["--profile", "all", *MEASURES, *OUTCOMES, "--max-per-task", "3", "--prefer", "-score,tool_calls"],
    ["--profile", "all", "--unit", "family", *MEASURES],
    ["--profile", "all", "--where", "run = 'baseline'", "--where", "task_success_rate BETWEEN 0.2 AND 0.8"],
]
QUERIES = sorted((REPOSITORY / "queries").glob("*.sql"))


def named(archives, flags):
    """A measure that goes by `seq` is refused where two archives each have a part of one session."""
    return archives[:1] if MEASURES[0] in flags else archives


def one_call(session, tool, arguments, is_error=False):
    blocks = {
        "assistant": {"type": "tool_use", "id": session, "name": tool, "input": arguments},
        "user": {"type": "tool_result", "tool_use_id": session, "content": "ok", "is_error": is_error},
    }
    return [
        {"type": role, "uuid": session + role, "sessionId": session, "message": {"content": [block]}}
        for role, block in blocks.items()
    ]


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Two archives that share whole sessions, a session that has grown, and one of which each has a part."""
    root = tmp_path_factory.mktemp("machines")
    files = sorted((SAMPLES / "audit102").iterdir())
    for machine, own, seconds in [("a", files[:70], [1, 1, 2]), ("b", files[40:], [1, 3])]:
        shutil.copytree(SAMPLES, root / machine, ignore=shutil.ignore_patterns("audit102", "README.md"))
        for file in own:
            shutil.copy(file, root / machine)
        write_lines(root / machine / "parted.jsonl", [spawn_line("parted", second, {}) for second in seconds])
        write_lines(root / machine / "grown.jsonl", [spawn_line("grown", second, {}) for second in range(len(seconds))])
    for number, (tool, arguments) in enumerate(RISKY):
        write_lines(root / f"a/risky-{number}.jsonl", one_call(f"risky-{number}", tool, arguments))
        write_lines(root / f"a/failing-{number}.jsonl", one_call(f"failing-{number}", "Read", {}, is_error=True))
    with (root / "a/grown.jsonl").open("a") as grown:
        grown.write("{torn")
    for machine in "ab":
        sessift("export", root / machine, "--out", root / f"archive-{machine}")
    return [root / "archive-a", root / "archive-b"]


def verdicts(rows):
    keys = ["source", "session_id", "session_type", "passed", "dropped_by"]
    return sorted([row[key] for key in keys] for row in rows)


def cascade(rows):
    return [{key: value for key, value in row.items() if key not in ("step", "tasks_remaining")} for row in rows]


def fetch(connection, sql):
    return connection.sql(sql).to_arrow_table().to_pylist()


def test_duckdb_counts_the_cascade_from_the_plain_globs(tmp_path):
    sessift("export", SAMPLES / "audit102", "--out", tmp_path)
    counts = duckdb.sql(f"""
        SELECT count(*), count_if(n >= 3), count_if(n >= 3 AND spawns), count_if(n >= 3 AND spawns AND reviews)
        FROM (SELECT count(*) n, bool_or(subtype = 'worker_spawned') spawns,
                     bool_or(subtype = 'review_completed') reviews
              FROM '{tmp_path}/events/*.parquet' GROUP BY session_id)""")
    assert counts.fetchall() == [(102, 28, 8, 3)]


@pytest.mark.parametrize("flags", FILTERS, ids=" ".join)
def test_duckdb_gives_the_binarys_verdicts(archives, flags):
    connection, archives = duckdb.connect(), named(archives, flags)
    connection.execute(sessift("sql", "--dialect", "duckdb", *archives, *flags)).fetchall()
    assert verdicts(fetch(connection, "FROM session_verdicts")) == verdicts(sessift_json("sessions", *archives, *flags))
    steps = fetch(connection, "FROM filter_cascade ORDER BY step")
    assert cascade(steps) == cascade(sessift_json("audit", *archives, *flags)["cascade"])


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.stem)
def test_named_queries_run_unchanged_in_duckdb(archives, query):
    connection = duckdb.connect()
    connection.execute(sessift("sql", "--dialect", "duckdb", *archives)).fetchall()
    rows = [
        {k: int(v) if isinstance(v, Decimal) else v for k, v in row.items()}
        for row in fetch(connection, query.read_text())
    ]
    assert rows and rows == sessift_json("query", query.stem, *archives)


SPARK_DRIVER = """
import json, sys
from pathlib import Path
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", 2).getOrCreate()
for script in sorted(Path().glob("*.sql"), reverse=True):
    *views, last = script.read_text().split(";\\n\\n")
    for view in views:
        spark.sql(view)
    spark.table("session_verdicts").write.parquet(script.stem)
    spark.read.parquet(script.stem).createOrReplaceTempView("session_verdicts")
    steps = spark.sql(last)
    script.with_suffix(".json").write_text(json.dumps([step.asDict() for step in steps.collect()]))
answers = {Path(q).stem: [row.asDict() for row in spark.sql(Path(q).read_text()).collect()] for q in sys.argv[1:]}
Path("answers.json").write_text(json.dumps(answers))
"""
SPARK = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": "2.13"}
SPARK |= {name: os.environ[name] for name in ["JAVA_HOME"] if name in os.environ}


def test_spark_gives_the_binarys_verdicts_and_runs_the_named_queries(archives, tmp_path):
    # The default filter is number 0, runs last, and so is the one that the named queries see.
    for number, flags in enumerate(FILTERS):
        (tmp_path / f"{number}.sql").write_text(sessift("sql", "--dialect", "spark", *named(archives, flags), *flags))
    offline([sys.executable, "-B", "-c", SPARK_DRIVER, *QUERIES], tmp_path, **SPARK)
    for number, flags in enumerate(FILTERS):
        written = fetch(duckdb, f"FROM '{tmp_path}/{number}/*.parquet'")
        assert verdicts(written) == verdicts(sessift_json("sessions", *named(archives, flags), *flags)), flags
        steps = json.loads((tmp_path / f"{number}.json").read_text())
        assert cascade(steps) == cascade(sessift_json("audit", *named(archives, flags), *flags)["cascade"]), flags
    answered = json.loads((tmp_path / "answers.json").read_text())
    assert answered == {query.stem: sessift_json("query", query.stem, *archives) for query in QUERIES}
