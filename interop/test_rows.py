"""Training rows hold up under checks that share no code with sessift, and under their harness's and trainer's own."""

import json
import os
import re
from importlib.metadata import distribution
from importlib.util import module_from_spec, spec_from_file_location

import pytest
from conftest import REPOSITORY, SAMPLES, sessift, write_lines

os.environ["HF_HUB_OFFLINE"] = "1"

from tokenizers import Tokenizer, models, pre_tokenizers, trainers  # noqa: E402
from transformers import AutoTokenizer, PreTrainedTokenizerFast  # noqa: E402

SHARED = REPOSITORY.parent / "shared"
REAL = [path for name in ["real", "real-runs", "real-verified"] if (path := SHARED / name).is_dir()]
INPUTS = [REPOSITORY / "tests/run-sources", SAMPLES / "runs", SAMPLES / "claude-code", SAMPLES / "codex", *REAL]
SHAPES = [["--to", "trl"], ["--to", "preference"], ["--to", "trl", "--cases", "step", "--steps", "2"]]
PROMPTS = {"json": "terminus-json-plain.txt", "xml": "terminus-xml-plain.txt"}


def terminus_file(name):
    return distribution("harbor").locate_file(f"harbor/agents/terminus_2/{name}")


def terminus_parser(form):
    """Its file is loaded alone, since the agent around it needs packages that are not installed."""
    spec = spec_from_file_location("parser", terminus_file(f"terminus_{form}_plain_parser.py"))
    spec.loader.exec_module(module := module_from_spec(spec))
    return getattr(module, f"Terminus{form.upper()}PlainParser")()


def rows_of(folder, *flags, inputs=INPUTS):
    sessift("dataset", *inputs, "--profile", "all", "--out", folder, *flags)
    return [json.loads(line) for line in (folder / "train.jsonl").read_bytes().splitlines()]


def conversations(row):
    if "messages" in row:
        return [row["messages"]]
    return [row["prompt"] + row[side] for side in ["completion", "chosen", "rejected"] if side in row]


@pytest.mark.parametrize("flags", SHAPES, ids=" ".join)
def test_no_row_has_reasoning_a_made_up_turn_or_a_reply_that_its_prompt_forbids(tmp_path, flags):
    rows, parser = rows_of(tmp_path / "rows", *flags), terminus_parser("json")
    for row in rows:
        for messages in conversations(row):
            opening = "".join(message["content"] for message in messages[:2] if message["role"] != "assistant")
            replies = [message for message in messages if message["role"] == "assistant"]
            for reply in replies[-1:] if "completion" in row else replies:
                assert not re.search(r"(?m)^\s*</?think>", reply["content"])
                assert reply["content"] or reply["tool_calls"]
                if '"keystrokes":' in opening:
                    assert "tool_calls" not in reply and not parser.parse_response(reply["content"]).error
                if "_one_ discussion and _one_ command" in opening:
                    assert "tool_calls" not in reply and re.search("```|<command>", reply["content"])
    checks = json.loads((tmp_path / "rows/manifest.json").read_text())["checks"]
    assert rows and checks["turns"] >= len(rows)
    assert checks["with_reasoning"] == checks["against_prompt"] == 0
    # The fixture's two trials each have one result for two calls, and no prompt that asks for text.
    assert checks["empty_results"] == (0 if "step" in flags else 2)


@pytest.mark.parametrize("form", PROMPTS)
def test_terminus_parses_a_rebuilt_reply_into_the_calls_that_it_came_from(tmp_path, form):
    prompt = terminus_file(f"templates/{PROMPTS[form]}").read_text().format(instruction="Go.", terminal_state="$")
    keys = ["echo \"a<b\" && printf 'é\\n'\n", "C-c"]
    calls = [
        {"tool_call_id": str(n), "function_name": "bash_command", "arguments": {"keystrokes": k, "duration": 0.5}}
        for n, k in enumerate(keys)
    ]
    calls.append({"tool_call_id": "end", "function_name": "mark_task_complete", "arguments": {}})
    steps = [
        {"source": "user", "message": prompt},
        {"source": "agent", "message": "Analysis: One.\nTwo.\nPlan: Three.", "tool_calls": calls},
    ]
    write_lines(tmp_path / "trajectory.json", [{"schema_version": "ATIF-v1.6", "steps": steps}])
    [row] = rows_of(tmp_path / "rows", "--to", "trl", inputs=[tmp_path / "trajectory.json"])
    parsed = terminus_parser(form).parse_response(row["messages"][1]["content"])
    assert (parsed.error, parsed.warning, parsed.is_task_complete) == ("", "", True)
    assert (parsed.analysis, parsed.plan) == ("One.\nTwo.", "Three.")
    assert [(command.keystrokes, command.duration) for command in parsed.commands] == [(key, 0.5) for key in keys]


@pytest.fixture(scope="module")
def tokenizer():
    """Byte-level BPE, as in real models, learnt from the docs so that nothing is downloaded."""
    learnt = Tokenizer(models.BPE())
    learnt.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    special = ["<|im_start|>", "<|im_end|>", "<|begin_of_text|>", "<|eot_id|>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    learnt.train([str(page) for page in (REPOSITORY / "docs").glob("*.md")], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=learnt, bos_token=special[2], eos_token=special[1])


@pytest.mark.parametrize("template", ["qwen2_5", "qwen3", "qwen3_coder", "llama3_1"])
@pytest.mark.parametrize("flags", [[*SHAPES[0], "--truncate"], SHAPES[2]], ids=" ".join)
def test_token_counts_are_those_of_transformers(tmp_path, tokenizer, template, flags):
    tokenizer.chat_template = distribution("trl").locate_file(f"trl/chat_templates/{template}.jinja").read_text()
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    counting = ["--tokenizer", tmp_path / "tokenizer", "--max-tokens", "8000", "--reasoning", "--one-call-per-turn"]
    rows = rows_of(tmp_path / "rows", *flags, *counting, "--sample", "60", "--stratify", "source")
    saved = AutoTokenizer.from_pretrained(tmp_path / "tokenizer")
    for row in rows:
        ids = saved.apply_chat_template(conversations(row)[0], tools=row["tools"] or None, return_dict=False)
        assert row["metadata"]["tokens"] == len(ids) <= 8000, row["metadata"]
    assert len(rows) > 30
