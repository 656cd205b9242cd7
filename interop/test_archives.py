"""Over archives that are stale, old, unfinished or related, the SQL gives the binary's verdicts or stops."""

import json
import shutil
import sys

import duckdb
import pytest
from conftest import REPOSITORY, SAMPLES, offline, sessift, sessift_json, write_lines
from test_engines import SPARK, fetch, verdicts

OLD = REPOSITORY / "tests/archive-v1"
TOOL_CALLS = ["--profile=all", "--count=calls=subtype = 'tool_call'", "--where=count_calls > 0"]
#: The archives and the flags. A name that starts with `@` is given as a URL, which sessift does not read.
EXACT = {
    "default": ["new"],
    "rescored": ["old", "new", "--profile=solved"],
    "rescored-reversed": ["new", "old", "--profile=solved"],
    "forgotten": ["new", "forgot"],
    "unlisted": ["unfinished", "--profile=solved"],
    "unlisted-among-several": ["unfinished", "codex", "--profile=solved"],
    "unlisted-by-url": ["@unfinished", "--profile=solved"],
    "unrelated-urls": ["@new", "@codex", *TOOL_CALLS],
    "first-release": [OLD, "--profile=all", "--where=assistant_turns > 1"],
    "first-release-families": [OLD, "codex", "--profile=all", "--unit=family", "--where=active_ms > 1000"],
}
STOPPED = {
    "default profile": ["@new"],
    "share sessions": ["@old", "@new", "--profile=all"],
    "forgotten sessions": ["@forgot", "@codex"],
    "too old": [f"file://{OLD}", "--profile=all", "--where=assistant_turns > 1"],
}


def write_job(folder, rewards):
    write_lines(folder / "result.json", [{"id": "job", "n_total_trials": len(rewards)}])
    for task, reward in rewards.items():
        trial = {"task_name": task, "trial_name": f"{task}__a", "config": {"job_id": "job"}}
        write_lines(folder / f"{task}__a/result.json", [trial | {"verifier_result": {"rewards": {"reward": reward}}}])
        steps = [{"source": "user", "message": task}, {"source": "agent", "message": "Done."}]
        write_lines(folder / f"{task}__a/agent/trajectory.json", [{"schema_version": "ATIF-v1.6", "steps": steps}])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("archives")
    for name, rewards in [("old", {"a": 1, "b": 1, "c": 0}), ("new", {"a": 0, "b": 1, "c": 0})]:
        write_job(root / "captures/job", rewards)
        sessift("export", root / "captures", "--out", root / name)
    sessift("export", SAMPLES / "codex", "--out", root / "codex")
    shutil.copytree(root / "new", root / "forgot")
    sessift("forget", sessift_json("sessions", root / "new")[0]["session_id"], "--archive", root / "forgot")
    shutil.copytree(root / "new", root / "unfinished")
    for table in ["sessions", "events"]:
        for other in ["old", "codex"]:
            shutil.copytree(root / other / table, root / "unfinished" / table, dirs_exist_ok=True)
    return root


def given(root, words, url="file://"):
    def path(word):
        return f"{url}{root / word[1:]}" if word.startswith("@") else root / word

    return [word if str(word).startswith(("--", "/", "file:")) else path(word) for word in words]


def in_duckdb(arguments):
    connection = duckdb.connect()
    connection.execute(sessift("sql", "--dialect", "duckdb", *arguments)).fetchall()
    return fetch(connection, "FROM session_verdicts"), fetch(connection, "SELECT count(*) AS n FROM events")


@pytest.mark.parametrize("case", EXACT)
def test_duckdb_gives_the_binarys_verdicts(root, case):
    found, events = in_duckdb(given(root, EXACT[case]))
    local = given(root, EXACT[case], url="")
    assert verdicts(found) == verdicts(sessift_json("sessions", *local))
    assert events == sessift_json("query", "SELECT count(*) AS n FROM events", *local)


@pytest.mark.parametrize("reason", STOPPED)
def test_duckdb_stops_where_they_could_differ(root, reason):
    with pytest.raises(duckdb.Error, match=reason):
        in_duckdb(given(root, STOPPED[reason]))


SPARK_DRIVER = """
import json
from pathlib import Path
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", 1).getOrCreate()
for script in Path().glob("*.sql"):
    try:
        for view in script.read_text().split(";\\n\\n")[:-1]:
            spark.sql(view)
        answer = [row.asDict() for row in spark.table("session_verdicts").collect()]
    except Exception as error:
        answer = str(error)
    script.with_suffix(".json").write_text(json.dumps(answer))
"""


def test_spark_does_the_same(root, tmp_path):
    for name, words in (EXACT | STOPPED).items():
        (tmp_path / f"{name}.sql").write_text(sessift("sql", "--dialect", "spark", *given(root, words)))
    offline([sys.executable, "-B", "-c", SPARK_DRIVER], tmp_path, **SPARK)
    answers = {name: json.loads((tmp_path / f"{name}.json").read_text()) for name in EXACT | STOPPED}
    for case, words in EXACT.items():
        assert isinstance(answers[case], list), answers[case]
        assert verdicts(answers[case]) == verdicts(sessift_json("sessions", *given(root, words, url=""))), case
    for reason in STOPPED:
        assert reason in answers[reason]
