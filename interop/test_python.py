"""The Python module gives what the command gives, in Python's own types."""

import html
import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import warnings
from datetime import UTC, date, datetime

import polars as pl
import pytest
from conftest import REPOSITORY, SAMPLES, sessift_json, spawn_line, write_lines
from conftest import sessift as command

import sessift
from sessift import _options

TEAM = REPOSITORY / "examples/team"
BASELINE, CANDIDATE = "run = 'baseline'", "run = 'candidate'"


@pytest.fixture(autouse=True)
def cleared_environment(monkeypatch, tmp_path):
    for name in os.environ.keys() - {"SESSIFT", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def test_frames_have_their_real_types():
    corpus = sessift.open(SAMPLES / "audit102", SAMPLES / "codex")
    sessions = corpus.sessions()
    assert (sessions.height, sessions["passed"].sum()) == (103, 3)
    assert sessions.schema["start_time"] == pl.Datetime("us", "UTC")
    assert sessions.schema["failed_rules"] == pl.List(pl.String)
    assert sessions.schema["score"] == pl.Float64 and sessions["score"].null_count() == 103
    assert corpus.sessions(matching="events < 0").schema == sessions.schema

    assert corpus.columns(count={"all": "true"}).filter(name="count_all").height == 1
    assert corpus.events().height == sessions["events"].sum()
    assert corpus.events(source="codex")["source"].unique().to_list() == ["codex"]
    assert corpus.search("GO TEST", ignore_case=True)["source"].unique().to_list() == ["codex"]
    assert corpus.search("--no such text").is_empty()
    spawning = "SELECT count(*) AS n FROM verdicts WHERE passed AND rule = 'requireWorkerSpawn'"
    assert corpus.query(spawning, profile="spawning").item() == 10


@pytest.mark.parametrize(
    ("inputs", "method", "words", "options", "flags"),
    [
        ("audit102", "audit", [], {"require_review": False}, ["--require-review=false"]),
        ("runs", "audit", [], {"where": ["edits > 0", "events > 1"]}, ["--where=edits > 0", "--where=events > 1"]),
        ("audit102", "compare", ["full-cycle", "spawning"], {"min_events": 2}, ["--min-events", "2"]),
        ("runs", "stats", [], {"by": ["run", "model"]}, ["--by", "run", "--by", "model"]),
        ("runs", "contrast", [BASELINE, CANDIDATE], {}, []),
        ("audit102", "sweep", [], {"target": 8, "range": range(1, 4)}, ["--target", "8", "--range", "1,2,3"]),
        ("audit102", "explain", ["ses_4aa1"], {"unit": "family"}, ["--unit", "family"]),
        ("claude-code", "inspect", [], {"focus": "process"}, ["--focus", "process"]),
    ],
)
def test_a_report_is_the_json_and_draws_itself(inputs, method, words, options, flags):
    report = getattr(sessift.open(SAMPLES / inputs), method)(*words, **options)
    assert report == sessift_json(method, *words, SAMPLES / inputs, *flags)
    assert str(report) == command(method, *words, SAMPLES / inputs, *flags)
    assert report._repr_html_().startswith("<iframe") and "<h1>" in report.html()
    assert pickle.loads(pickle.dumps(report)) == json.loads(json.dumps(report))


@pytest.mark.parametrize(
    ("name", "options", "own"),
    [
        ("sessions", _options.SessionsOptions, ""),
        ("search", _options.SearchOptions, ""),
        ("query", _options.Scope, "list"),
        ("audit", _options.AuditOptions, ""),
        ("filter", _options.FilterOptions, "out"),
        ("compare", _options.CompareOptions, ""),
        ("columns", _options.Scope, ""),
        ("stats", _options.StatsOptions, ""),
        ("contrast", _options.ContrastOptions, ""),
        ("sweep", _options.SweepOptions, ""),
        ("explain", _options.ExplainOptions, "session"),
        ("inspect", _options.InspectOptions, ""),
        ("export", _options.ExportOptions, "out labels prices success"),
        ("dataset", _options.DatasetOptions, "out to"),
    ],
)
def test_keyword_arguments_mirror_the_flags(name, options, own):
    flags = re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", command(name, "--help"), re.MULTILINE)
    of_the_module = {"help", "quiet", "format", "message_format", "from_export"}
    elsewhere = {*of_the_module, *_options.Reading.__annotations__, *own.split()}
    assert {flag.replace("-", "_") for flag in flags} - elsewhere == set(options.__annotations__)


def test_filter_writes_the_rows_of_the_inputs_once(tmp_path):
    corpus, out = sessift.open(SAMPLES / "runs"), tmp_path / "solved"
    cascade, report = corpus.filter(profile="solved"), corpus.filter(out, profile="solved")
    assert report.pop("written")["sessions"] == sessift.open(out).sessions().height == 38
    assert report == cascade == sessift_json("filter", SAMPLES / "runs", "--profile", "solved")
    assert str(report).startswith("38 of 192")
    with pytest.raises(sessift.SessiftError, match="already holds"):
        corpus.filter(out)
    assert corpus.filter(out, force=True)["written"]["sessions"] == 192


def test_captures_are_parsed_once_and_the_copy_goes_with_the_corpus(tmp_path):
    captures = shutil.copytree(SAMPLES / "audit102", tmp_path / "captures")
    with sessift.open(captures) as corpus:
        shutil.rmtree(captures)
        assert corpus.audit()["passed"] == corpus.sessions(passed=True).height == 3
        assert str(captures) in html.unescape(corpus.audit().html())
    assert not corpus._scratch.path.exists()
    with pytest.raises(sessift.SessiftError, match="closed"):
        corpus.audit()


def test_relative_paths_hold_after_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(TEAM)
    corpus = sessift.open("sessions.jsonl", labels="ratings.csv")
    monkeypatch.chdir(tmp_path)
    assert corpus.audit(against="label_good", strict=True)["against"]["good"] == 23


def test_labels_can_be_a_frame():
    corpus = sessift.open(TEAM / "sessions.jsonl")
    ratings = pl.DataFrame({"session_id": ["team-00", "team-01", "team-02"], "stars": [5, 1, None]})
    for labels in [ratings, ratings.lazy(), [ratings, TEAM / "ratings.csv"]]:
        rated = corpus.sessions(labels=labels, matching="label_stars IS NOT NULL")
        assert rated.select("session_id", "label_stars").rows() == [("team-00", 5), ("team-01", 1)]
    with pytest.warns(sessift.SessiftWarning, match="match"):
        corpus.sessions(labels=pl.DataFrame({"session_id": ["team-00", "nobody"], "stars": [1, 2]}))


def test_dates_and_counts_are_python_values():
    corpus = sessift.open(TEAM / "sessions.jsonl")
    later = corpus.sessions().filter(pl.col("start_time") >= datetime(2026, 1, 18, tzinfo=UTC)).height
    assert 0 < later < 40
    for since in [date(2026, 1, 18), datetime(2026, 1, 18), datetime(2026, 1, 18, tzinfo=UTC), "2026-01-18"]:
        assert corpus.sessions(since=since).height == later
    counted = corpus.sessions(count={"calls": "subtype IN ('tool_call', 'other')"})
    assert counted["count_calls"].to_list() == counted["tool_calls"].to_list()


def test_errors_carry_the_hint(tmp_path):
    with pytest.raises(sessift.SessiftError, match="absent"):
        sessift.open(tmp_path / "absent")
    corpus = sessift.open(SAMPLES / "audit102")
    with pytest.raises(sessift.UsageError, match="evnts") as caught:
        corpus.audit(where="evnts > 1")
    assert "events" in caught.value.hint
    with pytest.raises(sessift.UsageError, match="min-event") as caught:
        corpus.audit(min_event=1)
    assert "--min-events" in caught.value.hint
    with pytest.raises(sessift.GateNotMet) as caught:
        corpus.audit(fail_under=50)
    assert caught.value.report["passed"] == 3
    with pytest.raises(sessift.UsageError, match="empty list"):
        corpus.sessions(session=[])


def test_errors_carry_their_code():
    corpus = sessift.open(SAMPLES / "audit102")
    for call, code in [
        (lambda: corpus.explain("nobody\nhint: or this"), "session_not_found"),
        (lambda: corpus.explain("ses_"), "ambiguous_session"),
        (lambda: corpus.audit(where="evnts > 1"), "invalid_rule"),
        (lambda: corpus.audit(min_event=1), "usage"),
        (lambda: corpus.audit(fail_under=50), "gate_not_met"),
    ]:
        with pytest.raises(sessift.SessiftError) as caught:
            call()
        assert caught.value.code == code
        assert caught.value.hint != "or this`"


def test_a_warning_points_at_the_caller_and_comes_once(tmp_path):
    write_lines(tmp_path / "in/a.jsonl", [spawn_line("a", 0, {})])
    with (tmp_path / "in/a.jsonl").open("a") as file:
        file.write("{broken\n")
    with pytest.warns(sessift.SessiftWarning, match="a.jsonl") as caught:
        corpus = sessift.open(tmp_path / "in")
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert corpus.audit()["ledger"]["malformed"] == 1


def test_export_and_dataset_write(tmp_path):
    corpus = sessift.open(SAMPLES / "runs")
    corpus.export(tmp_path / "archive")
    assert sessift.open(tmp_path / "archive").stats(by="run") == corpus.stats(by="run")

    manifest = corpus.dataset(tmp_path / "sft", to="trl", profile="solved", split={"train": 0.5, "test": 0.5})
    flags = ["--to", "trl", "--profile", "solved", "--split", "train=0.5,test=0.5"]
    command("dataset", SAMPLES / "runs", *flags, "--out", tmp_path / "by-hand")
    assert manifest["files"] == json.loads((tmp_path / "by-hand/manifest.json").read_text())["files"]


def test_a_compiled_pattern_masks_and_searches(tmp_path):
    corpus, pattern = sessift.open(SAMPLES / "codex"), re.compile("GO TEST", re.IGNORECASE)
    assert corpus.search(pattern).height > 0
    corpus.dataset(tmp_path, to="trl", profile="all", redact=pattern)
    assert "go test" not in (tmp_path / "train.jsonl").read_text()
    with pytest.raises(sessift.UsageError, match="no_redact"):
        corpus.dataset(tmp_path, to="trl", redact=False)


def test_reports_mask_credentials_and_frames_keep_them(tmp_path):
    key = "ghp_" + "Zq7Lm2" * 6
    write_lines(tmp_path / "rows.jsonl", [{"task": key, "score": 1, "messages": [{"role": "user", "content": "Go."}]}])
    corpus = sessift.open(tmp_path / "rows.jsonl")
    masked, whole = corpus.stats(by="task"), corpus.stats(by="task", no_redact=True)
    assert [report["groups"][0]["task"] for report in (masked, whole)] == ["[REDACTED:token]", key]
    assert key[:12] not in str(masked) and key[:12] in str(whole)
    assert corpus.sessions()["task"].item() == key


def test_the_archive_of_a_killed_python_goes_with_the_next_run_and_a_live_one_stays(tmp_path):
    def python(code):
        # TMP is a variable that Python reads and the command does not.
        environment = {"SESSIFT": os.environ["SESSIFT"], "PYTHONPATH": str(REPOSITORY / "python"), "TMP": str(tmp_path)}
        opening = f"import os, sessift; inputs = {str(SAMPLES / 'codex')!r}; corpus = sessift.open(inputs); "
        return subprocess.run([sys.executable, "-B", "-c", opening + code], env=environment, check=False).returncode

    assert python("os.kill(os.getpid(), 9)") == -signal.SIGKILL
    assert list(tmp_path.glob("*/archive/events/*.parquet"))
    assert python("sessift.open(inputs).close(); assert corpus.sessions().height == 1") == 0
    assert list(tmp_path.iterdir()) == []
