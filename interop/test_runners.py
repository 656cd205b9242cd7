"""Each eval runner loads its dataset and runs to the end, and captured text arrives unchanged."""

import json
import sys

import pytest
import runners
from conftest import HOSTILE_TEXTS, SAMPLES, offline, sessift

# 102 in audit102, 192 in runs, 9 in the other samples, and 2 hostile ones.
CASES = 305


@pytest.fixture
def dataset(tmp_path, hostile):
    def write(target, *flags):
        out = tmp_path / target
        sessift("dataset", SAMPLES, hostile, "--profile", "all", "--to", target, "--out", out, "--reasoning", *flags)
        (out / "x.py").write_text("open('executed', 'w')\ndef get_var(*_): return {'output': 'loaded'}\n")
        return out

    return write


def test_evalite(dataset):
    results = runners.evalite(dataset("evalite"), model=[])
    assert len(results) == CASES
    swarm = next(json.loads(result["output"]) for result in results if result["input"]["session_id"] == "file://x.py")
    assert [event["payload"] for event in swarm["events"]] == HOSTILE_TEXTS


@pytest.mark.parametrize("flags", [(), ("--split", "train=0.5,test=0.5")])
def test_promptfoo(dataset, flags):
    folder = dataset("promptfoo", *flags)
    results = runners.promptfoo(folder, model=[])
    assert len(results) == CASES
    echoed = {(case := json.loads(result["response"]["output"]))["session_id"]: case for result in results}
    assert [message["content"] for message in echoed["hostile"]["messages"]] == HOSTILE_TEXTS
    assert [event["payload"] for event in echoed["file://x.py"]["events"]] == HOSTILE_TEXTS
    assert not (folder / "executed").exists()


def test_inspect_ai(dataset):
    folder = dataset("inspect")
    runners.script(folder, [("", "GRADE: C")])
    samples = {sample["id"]: sample["messages"] for sample in runners.inspect(folder)}
    assert len(samples) == CASES
    assert [message["content"] for message in samples["hostile"]] == HOSTILE_TEXTS
    _, asked, answered, *_ = samples["019b8d60-0000-7000-8000-000000000001"]
    assert asked["tool_calls"][0]["arguments"] == {"cmd": "go test ./..."}
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"] and answered["error"]


DATASETS = """
import json
from datasets import load_dataset

json.dump({split: list(rows) for split, rows in load_dataset("huggingface").items()}, open("out.json", "w"))
"""


def test_hugging_face_datasets(dataset):
    folder = dataset("huggingface", "--split", "train=0.8,test=0.2")
    offline([sys.executable, "-c", DATASETS], folder.parent, HF_HUB_OFFLINE="1")
    splits = json.loads((folder.parent / "out.json").read_text())
    ids = {split: [row["session_id"] for row in rows] for split, rows in splits.items()}
    assert ids == json.loads((folder / "manifest.json").read_text())["splits"]
    assert sum(map(len, ids.values())) == CASES
    row = next(row for rows in splits.values() for row in rows if row["session_id"] == "hostile")
    assert [message["content"] for message in json.loads(row["messages"])] == HOSTILE_TEXTS
