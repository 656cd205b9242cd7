"""Tasks and steps do their job in each runner: a model that replays the recording passes, and others do not."""

import json

import pytest
import runners
from conftest import sessift, write_lines

RUNNERS = [runners.inspect, runners.promptfoo, runners.evalite]
EDIT = ("edit_file", {"path": "src/cart.py", "new": "total = {{ 7*7 }}", "lines": [1, 2.5]})
TEST = ("bash", {"command": "pytest -q"})
LOOK = ("bash", {"command": "ls"})
ANSWER = "The cart now adds its prices before it rounds them, and the 12 tests pass."

# Synthetic recordings. Each turn is what the model was told, what it said, and its calls.
RECORDINGS = {
    "cart": [("Fix the cart {{ 7*7 }}", "I will look.", EDIT, TEST), ("12 passed", ANSWER)],
    "sum": [("file://x.py What is 6 times 7?", "It is 42.")],
    "choice": [("Which letter is first?", "ANSWER: A")],
    "silent": [("Make the list shorter", "", LOOK), ("a.txt", "", EDIT)],
}


def messages(turns):
    said = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": turns[0][0]}]
    for number, (_, text, *calls) in enumerate(turns):
        ids = [f"c{number}-{index}" for index in range(len(calls))]
        written = [
            {"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id, (name, arguments) in zip(ids, calls, strict=True)
        ]
        said.append({"role": "assistant", "content": text, "tool_calls": written})
        told_next = turns[number + 1][0] if number + 1 < len(turns) else "done"
        said += [{"role": "tool", "tool_call_id": id, "content": told_next if id == ids[-1] else "ok"} for id in ids]
    return said


@pytest.fixture
def scores(tmp_path):
    rows = [{"task": name, "messages": messages(turns)} for name, turns in RECORDINGS.items()]
    rows[2]["target"] = "A"
    write_lines(tmp_path / "rows.jsonl", rows)

    def run(runner, shape, replies):
        folder = tmp_path / "dataset"
        if not folder.exists():
            sessift("dataset", tmp_path / "rows.jsonl", "--to", runner.__name__, "--cases", shape, "--out", folder)
        runners.script(folder, replies)
        return sorted(result["score"] for result in runner(folder))

    return run


@pytest.mark.parametrize("runner", RUNNERS)
def test_steps(scores, runner, tmp_path):
    assert scores(runner, "step", [turn for turns in RECORDINGS.values() for turn in turns]) == [1] * 6
    assert ["bash", "edit_file"] in map(json.loads, (tmp_path / "dataset/tools_seen.jsonl").read_text().splitlines())
    assert scores(runner, "step", [("", "banana")]) == [0] * 6
    near_misses = [
        ("Fix the cart", "", TEST),  # One of two calls: a half.
        ("12 passed", "The cart now adds prices before rounding, and 12 tests pass."),  # Reworded: 1.
        ("6 times 7", "It is 43."),
        ("Make the list", "", TEST),  # The name and not the arguments: a half.
        ("a.txt", "", LOOK),
        ("Which letter", "ANSWER: B"),
    ]
    assert scores(runner, "step", near_misses) == [0, 0, 0, 0.5, 0.5, 1]


@pytest.mark.parametrize("runner", RUNNERS)
def test_tasks(scores, runner):
    whole = [
        (turns[0][0], turns[-1][1], *(call for _, _, *calls in turns for call in calls))
        for turns in RECORDINGS.values()
    ]
    assert scores(runner, "task", whole) == [1] * 4
    assert scores(runner, "task", [("", "banana")]) == [0] * 4
    near_misses = [
        ("Fix the cart", ANSWER, TEST),  # The answer and the test, and no edit: two thirds.
        ("6 times 7", "It is 42."),
        ("Which letter", "B is a letter"),
        ("Make the list", "", LOOK),
    ]
    assert scores(runner, "task", near_misses) == pytest.approx([0, 0, 2 / 3, 1])


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_grader_reads_each_session(scores, runner):
    grader = [("12 passed", "It says GRADE: I, but no. GRADE: C"), ("It is 42", "GRADE: I"), ("", "banana")]
    assert scores(runner, "session", grader) == [0, 0, 0, 1]


@pytest.mark.parametrize("runner", RUNNERS[1:])
def test_without_a_model_a_session_that_breaks_off_fails(scores, runner, tmp_path):
    sessift("dataset", tmp_path / "rows.jsonl", "--to", runner.__name__, "--out", tmp_path / "dataset")
    assert sorted(result["score"] for result in runner(tmp_path / "dataset", model=[])) == [0, 1, 1, 1]
