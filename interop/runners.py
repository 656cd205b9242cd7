"""Runs a dataset's own task or config, as it was written, and returns each case's result."""

import json
import os
import sys
from pathlib import Path

from conftest import offline

NODE_MODULES = Path(os.environ["NODE_MODULES"])
HERE = Path(__file__).parent
WITH_MODEL = [sys.executable, HERE / "scripted_model.py"]

INSPECT = """
import json
from inspect_ai import eval
from inspect_ai.model import ChatMessageAssistant, ChatCompletionChoice, ModelOutput, ModelUsage, get_model
from inspect_ai.tool import ToolCall
from scripted_model import reply_to

def answer(messages, tools, *_):
    reply = reply_to(messages[-1].text, [tool.name for tool in tools])
    calls = [ToolCall(id="x", function=call["name"], arguments=call["arguments"]) for call in reply["calls"]]
    message = ChatMessageAssistant(content=reply["text"], tool_calls=calls or None)
    return ModelOutput(model="scripted", choices=[ChatCompletionChoice(message=message)], usage=ModelUsage())

[log] = eval("task.py", model=get_model("mockllm/model", custom_outputs=answer), display="none")
assert log.status == "success", log.error
samples = [sample.model_dump(mode="json", include={"id", "messages", "scores"}) for sample in log.samples]
json.dump(samples, open("out.json", "w"))
"""


def inspect(folder):
    offline([sys.executable, "-c", INSPECT], folder, PYTHONPATH=str(HERE), PYTHONDONTWRITEBYTECODE="1")
    samples = json.loads((folder / "out.json").read_text())
    return [{**sample, "score": next(iter(sample["scores"].values()))["value"]} for sample in samples]


def promptfoo(folder, model=WITH_MODEL):
    command = [NODE_MODULES / ".bin/promptfoo", "eval", "--no-cache", "--no-write", "--no-table", "-o", "out.json"]
    # With its log files on, it can crash as it exits, by writing to one that it has closed.
    switches = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ["UPDATE", "TELEMETRY", "DEBUG_LOG", "ERROR_LOG"]}
    offline([*model, *command], folder, PROMPTFOO_FAILED_TEST_EXIT_CODE="0", **switches)
    results = json.loads((folder / "out.json").read_text())["results"]
    assert results["stats"]["errors"] == 0
    assert not any("threw" in (result.get("error") or "") for result in results["results"])
    return results["results"]


def evalite(folder, model=WITH_MODEL):
    if not (folder / "node_modules").exists():
        (folder / "node_modules").symlink_to(NODE_MODULES)
    # Its usual store is a native module, which is not built here.
    (folder / "evalite.config.mts").write_text(
        'import { createInMemoryStorage } from "evalite/in-memory-storage";\n'
        "export default { storage: () => createInMemoryStorage() };\n"
    )
    offline([*model, NODE_MODULES / ".bin/evalite", "run", "--outputPath", "out.json"], folder)
    results = [result for run in json.loads((folder / "out.json").read_text())["evals"] for result in run["results"]]
    return [{**result, "score": result["scores"][0]["score"]} for result in results]


def script(folder, replies):
    """Each of `replies` is the words to look for, the text to say, and any calls as a name and arguments."""
    written = [
        [words, {"text": text, "calls": [{"name": name, "arguments": arguments} for name, arguments in calls]}]
        for words, text, *calls in replies
    ]
    (folder / "script.json").write_text(json.dumps(written))
