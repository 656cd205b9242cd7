"""Training rows load in `datasets` and render in real chat templates, and Harbor accepts the trajectories."""

import json
import os
from importlib.metadata import distribution

import pytest
from conftest import REPOSITORY, SAMPLES, sessift, write_lines

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import load_dataset  # noqa: E402
from harbor.utils.trajectory_validator import TrajectoryValidator  # noqa: E402
from transformers.utils.chat_template_utils import render_jinja_template  # noqa: E402
from trl.data_utils import is_conversational  # noqa: E402

# The fixtures hold every source. The maintainers' real captures are used too, where they are at hand.
REAL = [path for name in ["real", "real-runs"] if (path := REPOSITORY.parent / "shared" / name).is_dir()]
INPUTS = [REPOSITORY / "tests/archive-v2", REPOSITORY / "tests/run-sources", SAMPLES / "runs", *REAL]
SOURCES = {
    *["polly", "claude-code", "codex", "opencode", "harbor", "inspect", "swe-agent", "mini-swe-agent"],
    *["openhands", "tau-bench", "otel", "chat"],
}
TEMPLATES = [
    ([], ["qwen2_5", "qwen3", "qwen3_coder", "qwen3_5_think"]),
    (["--one-call-per-turn"], ["llama3_1", "gptoss"]),
]


def written(tmp_path, target, *flags, inputs=INPUTS):
    sessift("dataset", *inputs, "--profile", "all", "--to", target, "--out", tmp_path / target, *flags)
    return tmp_path / target


def loaded(folder):
    return load_dataset(str(folder), split="train", cache_dir=str(folder.parent / "cache"))


def rounded(text):
    """The JSON parser of `datasets` reads 0.3 as 0.30000000000000004."""
    return json.loads(text, parse_float=lambda number: round(float(number), 9))


def assert_renders(messages, tools, name):
    template = distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja").read_text()
    [text], _ = render_jinja_template([messages], tools=tools, chat_template=template, bos_token="")

    def is_in_text(said):
        """Some templates write a value as JSON, and none may do so twice."""
        return said.strip() in text or json.dumps(said.strip(), ensure_ascii=False)[1:-1] in text

    assert "system" not in [message["role"] for message in messages[1:]]
    for message in messages:
        assert None not in message.values()
        if message["role"] != "assistant":
            assert is_in_text(message["content"]), (name, message)
        for call in (call["function"] for call in message.get("tool_calls", [])):
            assert call["name"] in text and call["name"] in [tool["function"]["name"] for tool in tools]
            assert all(is_in_text(value) for value in call["arguments"].values() if isinstance(value, str)), (
                name,
                call,
            )


@pytest.mark.parametrize(("flags", "templates"), TEMPLATES)
def test_every_trl_row(tmp_path, flags, templates):
    folder = written(tmp_path, "trl", *flags)
    rows = list(loaded(folder))
    assert [rounded(json.dumps(row)) for row in rows] == [rounded(line) for line in (folder / "train.jsonl").open()]
    assert {row["metadata"]["source"] for row in rows} == SOURCES
    for row in rows:
        assert is_conversational(row)
        for template in templates:
            assert_renders(row["messages"], row["tools"], template)


def test_every_pair(tmp_path):
    pairs = loaded(written(tmp_path, "preference", "--borrow-prompt"))
    unscored = {"polly", "claude-code", "codex", "opencode", "otel"}
    assert {pair["metadata"]["source"] for pair in pairs} == SOURCES - unscored
    for pair in pairs:
        assert is_conversational(pair) and pair["prompt"][-1]["role"] == "user"
        for side in ["chosen", "rejected"]:
            assert pair[side][0]["role"] == "assistant"
            for template in ["qwen2_5", "qwen3_5_think"]:
                assert_renders(pair["prompt"] + pair[side], pair["tools"], template)


def test_calls_that_come_after_the_loaders_first_block(tmp_path):
    def row(id, reply):
        return {"id": id, "messages": [{"role": "user", "content": "x" * 100_000}, {"role": "assistant", **reply}]}

    call = {"id": "c", "function": {"name": "finish", "arguments": '{"n": 1}'}}
    rows = [row(f"a{number}", {"content": "ok"}) for number in range(120)] + [row("z", {"tool_calls": [call]})]
    write_lines(tmp_path / "rows.jsonl", rows)
    last = loaded(written(tmp_path, "trl", inputs=[tmp_path / "rows.jsonl"]))[-1]
    assert last["messages"][1]["tool_calls"][0]["function"]["arguments"] == {"n": 1}


def test_the_typed_conversation_of_hugging_face(tmp_path):
    rows = loaded(written(tmp_path, "huggingface", "--where", "assistant_turns > 0 AND user_turns > 0"))
    for row in rows.select_columns(["conversation", "tools"]).rename_column("conversation", "messages"):
        assert is_conversational(row)
        assert_renders(row["messages"], row["tools"], "qwen2_5")


def test_harbor_accepts_every_trajectory(tmp_path):
    validator, sources = TrajectoryValidator(), set()
    for path in (written(tmp_path, "atif", "--reasoning") / "trajectories").iterdir():
        assert validator.validate(path), (path.name, validator.errors)
        sources.add(json.loads(path.read_text())["extra"]["source"])
    assert sources == SOURCES
