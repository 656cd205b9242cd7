"""Inputs that could make a command grow faster than they do. Each function fills a folder at a given size."""

import json
from collections.abc import Callable
from pathlib import Path

from records import Dice, Record, Transcript, chat_row, stamp, swarm_line, uuid, write

#: A file that takes the place of `rows.jsonl` once that has been exported to `archive`.
LATER = "later"
#: A file whose text takes the place of this word in a command.
QUERY = "query.sql"


def workers_on_one_file(folder: Path, size: int) -> None:
    root = Transcript("root", "Share it out.")
    for agent in (f"a{number}" for number in range(size)):
        root.use("Agent", {"prompt": agent}, "done", details={"status": "completed", "agentId": agent})
        worker = Transcript("root", agent, agent)
        worker.use("Edit", {"file_path": "main.py"}, "updated")
        worker.save(folder)
    root.save(folder)


def rejections_of_one_task(folder: Path, size: int) -> None:
    lines = []
    for second in range(size):
        lines.append(swarm_line("root", second, "review_completed", "e", task_id="t", status="needs_changes"))
        lines.append(swarm_line("root", second, "subtask_retry", "e", bead_id="t"))
    write(folder / "root.jsonl", lines)


def codex_forks(folder: Path, size: int) -> None:
    def rollout(thread: int, turns: list[int], **header: str) -> None:
        payloads: list[tuple[str, Record]] = [("session_meta", {"id": uuid(thread), **header})]
        for turn in turns:
            payloads.append(("event_msg", {"type": "task_started", "turn_id": uuid(turn)}))
            payloads.append(("event_msg", {"type": "user_message", "message": f"Do {turn}."}))
        records = ({"timestamp": stamp(0), "type": kind, "payload": payload} for kind, payload in payloads)
        write(folder / f"rollout-2026-01-01T00-00-00-{uuid(thread)}.jsonl", records)

    rollout(0, list(range(1, size + 1)))
    for fork in range(10**6, 10**6 + size):
        rollout(fork, [1, fork + 10**6], forked_from_id=uuid(0))


def many_tasks(folder: Path, size: int) -> None:
    write(folder / "rows.jsonl", (chat_row(task, n, f"{task} {n}") for task in range(size) for n in range(4)))


def many_attempts(folder: Path, size: int) -> None:
    write(folder / "rows.jsonl", (chat_row(task, n, f"{task} {n}") for task in range(4) for n in range(size)))


def many_duplicates(folder: Path, size: int) -> None:
    write(folder / "rows.jsonl", (chat_row(task, n, "Done.") for task in range(4) for n in range(size)))


def many_labels(folder: Path, size: int) -> None:
    many_tasks(folder, size)
    write(folder / "labels.jsonl", ({"task": f"t{task}", "good": task % 2 == 0} for task in range(size)))


def many_runs(folder: Path, size: int) -> None:
    for run in range(size):
        rows = (chat_row(task, run, f"{run} {task}") for task in range(3))
        write(folder / f"run{run}" / "eval.jsonl", ({key: row[key] for key in row if key != "run"} for row in rows))


def alike_attempts(folder: Path, size: int) -> None:
    """Each of four tasks has replies that differ in their last word, and a benchmark has as many texts."""
    dice = Dice()
    texts = [dice.text(600) for _ in range(size)]
    write(folder / "rows.jsonl", (chat_row(task, n, f"{texts[n // 2]} {n}") for task in range(4) for n in range(size)))
    write(folder / "benchmark.jsonl", ({"id": f"b{n}", "question": text} for n, text in enumerate(texts)))


def rescored_rows(folder: Path, size: int) -> None:
    """Rows with no id and one opening prompt. `LATER` takes their place once they are in an archive."""
    for name, shift in [("rows.jsonl", 0), (LATER, 1)]:
        rows = ({**chat_row(0, 0, f"Answer {n}."), "score": (n + shift) % 2} for n in range(size))
        write(folder / name, ({key: row[key] for key in ["score", "messages"]} for row in rows))


def span_file(number: int, **facts: str) -> Record:
    reply = json.dumps([{"role": "assistant", "content": f"Answer {number}."}])
    named = {"operation.name": "chat", "output.messages": reply} | {f"{key}.id": id for key, id in facts.items()}
    attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in named.items()]
    span = {"traceId": f"{number + 1:032x}", "spanId": f"{number + 1:016x}", "name": "chat", "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def a_trace_in_each_file(folder: Path, size: int) -> None:
    for number in range(size):
        write(folder / f"{number}.json", [span_file(number)])


def one_conversation_in_many_files(folder: Path, size: int) -> None:
    for number in range(size):
        write(folder / f"{number}.json", [span_file(number, conversation="talk")])


def a_long_union(folder: Path, size: int) -> None:
    """A `SELECT` for every 25 of the size, since a query may have 1,000 of them and their tables."""
    many_tasks(folder, 100)
    selects = (f"SELECT {n} AS n, count(*) AS sessions FROM sessions WHERE events > {n}" for n in range(size // 25))
    (folder / QUERY).write_text(" UNION ALL ".join(selects))


def one_long_session(folder: Path, size: int) -> None:
    """75 MB at a size of 10,000."""
    dice, transcript = Dice(), Transcript("root", "Read it all.")
    for number in range(size):
        transcript.use("Read", {"file_path": f"{number}.rs"}, dice.text(3200))
    transcript.save(folder)


def two_long_lines(folder: Path, size: int) -> None:
    """90 MB at a size of 10,000."""
    text, transcript = Dice().text(4300) * size, Transcript("root", "Test it.")
    for command in ["cat build.log", "pytest"]:
        transcript.use("Bash", {"command": command}, text, details={"stdout": ""})
    transcript.save(folder)


CONTRAST = ["contrast", "run = 'run0'", "run = 'run1'"]
DATASET = ["dataset", "--profile", "all", "--out", "../out", "--force", "--to"]
#: Each shape with a command, which runs in its folder.
GROWTH: list[tuple[Callable[[Path, int], None], list[str]]] = [
    (workers_on_one_file, ["inspect", "."]),
    (workers_on_one_file, ["show", "root", "."]),
    (rejections_of_one_task, ["inspect", "."]),
    (codex_forks, ["audit", "."]),
    (many_tasks, ["stats", "."]),
    (many_tasks, [*CONTRAST, "."]),
    (many_tasks, [*DATASET, "preference", ".", "--split", "train=0.8,test=0.2"]),
    (many_attempts, ["stats", "."]),
    (many_attempts, [*DATASET, "preference", "."]),
    (many_duplicates, ["audit", ".", "--profile", "clean", "--max-per-task", "2"]),
    (many_labels, ["audit", "rows.jsonl", "--labels", "labels.jsonl", "--against", "label_good"]),
    (many_labels, ["stats", "rows.jsonl", "--labels", "labels.jsonl", "--rate", "success", "--truth", "label_good"]),
    (many_tasks, ["tasks", "."]),
    (many_tasks, ["sweep", ".", "--vary", "events", "--against", "success"]),
    (many_tasks, ["filter", ".", "--where", "success", "--out", "../kept", "--force"]),
    (many_tasks, ["filter", ".", "--measure", "last=max(seq)", "--where", "measure_last > 1"]),
    (many_tasks, [*DATASET, "trl", ".", "--sample", "100"]),
    (many_tasks, [*DATASET, "chat", ".", "--mask-turns", "text ~ '7'"]),
    (many_tasks, ["judge", ".", "--question", "a=Is it?", "--model", "gpt-5-mini", "--out", "../a", "--dry-run"]),
    (many_attempts, ["filter", ".", "--max-per-task", "2", "--prefer", "-score"]),
    (many_runs, ["stats", "."]),
    (many_runs, ["stats", ".", "--by", "run", "--shared-tasks"]),
    (alike_attempts, ["filter", "rows.jsonl", "--exclude-near-duplicates"]),
    (alike_attempts, ["filter", "rows.jsonl", "--exclude-overlap", "benchmark.jsonl"]),
    (rescored_rows, ["audit", "archive", "rows.jsonl"]),
    (a_trace_in_each_file, ["audit", "."]),
    (one_conversation_in_many_files, ["audit", "."]),
    (a_long_union, ["query", QUERY, "rows.jsonl"]),
    (one_long_session, ["show", "root", "."]),
    (one_long_session, [*DATASET, "chat", "."]),
    (one_long_session, [*DATASET, "trl", "."]),
    (two_long_lines, ["inspect", "."]),
]
