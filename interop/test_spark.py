"""`sessift.spark` on two executor processes, one of which is killed, gives what one machine gives."""

import json
import os
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from conftest import REPOSITORY, SAMPLES, offline, sessift_json, write_lines
from test_engines import SPARK, cascade, verdicts

import sessift
from sessift._inputs import File
from sessift.spark._dealing import deal, groups

FILTERS = [
    {"profile": "solved", "max_per_task": 2, "prefer": "-score,tool_calls"},
    {"profile": "all", "where": ["task_success_rate > 0.3", "count_git_history = 0"], "exclude_duplicates": True},
    {"unit": "family"},
]
#: Stands in for the command. In the second share that it exports, it kills the executor that runs it.
KILLER = """#!/bin/sh
if [ "$2" = ties ] && ! mkdir {folder}/first 2>/dev/null && mkdir {folder}/second 2>/dev/null; then
    pid=$$
    while [ "$pid" -gt 1 ] && ! grep -q 'CoarseGrained[E]xecutorBackend' /proc/$pid/cmdline; do
        pid=$(awk '/^PPid/ {{ print $2 }}' /proc/$pid/status)
    done
    [ "$pid" -gt 1 ] && kill -9 "$pid" && touch {folder}/killed
fi
exec {command} "$@"
"""


def write_run(path, question, padding):
    """Numbered tasks. The padding makes the file a share of its own."""
    messages = [
        [{"role": "user", "content": f"{question} {n}?"}, {"role": "assistant", "content": "A"}] for n in (1, 2)
    ]
    rows = [{"task_id": n, "score": n % 2, "messages": said} for n, said in enumerate(messages)]
    write_lines(path, [{**row, "padding": padding * 600_000} for row in rows])


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The inputs, and the folder of the job's results. SESSIFT_REAL_RUNS may name a further input."""
    folder = tmp_path_factory.mktemp("spark")
    samples = shutil.copytree(SAMPLES, folder / "samples")
    # Runs with one name, a copy under another, and two benchmarks with the same numbers for their tasks.
    write_run(samples / "x/gpt/eval.jsonl", "Law", "a")
    write_run(samples / "x/llama/eval.jsonl", "Maths", "b")
    (samples / "z").mkdir()
    shutil.copy(samples / "runs/baseline.json", samples / "z/the-same-again.json")
    inputs = [samples, *(Path(real).resolve() for real in os.environ.get("SESSIFT_REAL_RUNS", "").split(":") if real)]
    killer = folder / "killer"
    killer.write_text(KILLER.format(folder=folder, command=os.environ["SESSIFT"]))
    killer.chmod(0o700)
    command = [sys.executable, "-B", REPOSITORY / "interop/spark_job.py", json.dumps(FILTERS), *inputs]
    offline(command, folder, SESSIFT=str(killer), PYTHONPATH=str(REPOSITORY / "python"), **SPARK)
    return inputs, folder


@pytest.fixture(scope="module")
def one_machine(job):
    return sessift.open(*job[0])


def test_an_executor_was_killed_and_several_archives_remain(job):
    assert (job[1] / "killed").exists()
    assert json.loads((job[1] / "found.json").read_text())["archives"] > 1


@pytest.mark.parametrize("number", range(len(FILTERS)))
def test_the_verdicts_are_one_machines(job, one_machine, number):
    written = pl.read_parquet(job[1] / f"out/verdicts-{number}/*.parquet")
    assert verdicts(written.to_dicts()) == verdicts(one_machine.sessions(**FILTERS[number]).to_dicts())
    assert 0 < written["passed"].sum() < written.height


def test_sessions_and_events_count_once_and_name_their_files(job, one_machine):
    keys = ["source", "session_id"]
    columns = [*keys, "family_id", "run", "task", "attempt", "task_attempts", "events", "conversation_hash"]
    sessions = pl.read_parquet(job[1] / "out/sessions/*.parquet").select(columns).sort(keys)
    assert sessions.rows() == one_machine.query(f"SELECT {', '.join(columns)} FROM sessions").sort(keys).rows()
    assert {"gpt/eval", "llama/eval"} <= set(sessions["run"])
    events = pl.read_parquet(job[1] / "out/events/*.parquet").sort(*keys, "seq")
    assert events.drop("file").rows() == one_machine.events().select(*keys, "seq").rows()
    assert f"s3://bucket/in{job[0][0]}/x/gpt/eval.jsonl" in events["file"]


def test_local_paths_need_no_store(job):
    runs, found = job[0][0] / "runs", json.loads((job[1] / "found.json").read_text())
    assert cascade(found["cascade"]) == cascade(sessift_json("audit", runs, "--profile", "solved")["cascade"])
    assert found["files"] == sorted(str(file) for file in runs.glob("*.json*"))


def test_files_that_belong_together_are_dealt_together():
    together = [
        ["chat/a.jsonl.gz"],
        ["chat/b.parquet"],
        ["claude/abc.jsonl", "claude/abc/subagents/agent-1.jsonl"],
        ["jobs/one/result.json", "jobs/one/t1/result.json", "jobs/one/t2/result.json"],
        ["jobs/two/result.json"],
        ["set/test-00000-of-00001.parquet"],
        ["set/train-00000-of-00002.parquet", "set/train-00001-of-00002.parquet"],
        ["swe/results/results.json", "swe/trajs/a.traj"],
    ]
    files = [File(f"s3://b/{path}", 1, None) for share in together for path in share]
    assert [[file.url[7:] for file in share] for share in deal(files * 2, ["s3://b"], 1)] == together
    assert len(deal(files, ["s3://b"], 1 << 30)) == 1


def test_links_join_shares_through_others():
    assert sorted(map(sorted, groups([[0, 1], [5, 6], [2, 3], [3, 1]]))) == [[0, 1, 2, 3], [5, 6]]
