"""The records of synthetic captures."""

import json
import random
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Record = dict[str, Any]
WORDS = 'fn let cache "token" parse error\n retry(queue) schema\tworker => lib.rs {value} naïve self.state\n'.split(" ")


class Dice(random.Random):
    """Seeded. Text is cut from one long run of words, since making each afresh would outlast the benchmarks."""

    def __init__(self) -> None:
        super().__init__(1)
        self.prose = " ".join(f"{word}{self.randrange(999)}" for word in self.choices(WORDS, k=2_000_000))

    def text(self, length: int) -> str:
        start = self.randrange(len(self.prose) - length)
        return self.prose[start : start + length]

    def name(self) -> str:
        return f"{self.getrandbits(96):024x}"


def write(path: Path, records: Iterable[Record]) -> int:
    """Writes JSON lines, and returns their size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
    return path.write_bytes("".join(lines).encode())


def stamp(second: int) -> str:
    return datetime.fromtimestamp(1_767_225_600 + second, UTC).isoformat()[:19] + ".000Z"


def uuid(number: int) -> str:
    """Of version 7, so that a higher number is a later time."""
    return f"{0x019B0000 + (number >> 16):08x}-{number & 0xFFFF:04x}-7000-8000-000000000000"


def swarm_line(session: str, second: int, subtype: str, epic: str, **payload: object) -> Record:
    kind = "OUTCOME" if subtype.startswith("subtask") else "COMPACTION" if subtype == "prompt_generated" else "DECISION"
    head = {"session_id": session, "epic_id": epic, "timestamp": stamp(second), "event_type": kind}
    return {**head, f"{kind.lower()}_type": subtype, "payload": payload}


class Transcript:
    """A Claude Code session, or one of its workers."""

    def __init__(self, session: str, prompt: str, agent: str | None = None) -> None:
        self.session, self.agent = session, agent
        self.records: list[Record] = []
        self.add("user", {"role": "user", "content": prompt})

    def add(self, kind: str, message: Record, **more: object) -> None:
        number, own = len(self.records), self.agent or self.session
        head = {"parentUuid": f"{own}-{number - 1}" if number else None, "isSidechain": self.agent is not None}
        place = {"cwd": "/home/dev/shop", "sessionId": self.session, "version": "2.1.0", "gitBranch": "main"}
        worker = {"agentId": self.agent} if self.agent else {}
        tail = {"uuid": f"{own}-{number}", "timestamp": stamp(number)}
        self.records.append({**head, **place, **worker, "type": kind, "message": message, **tail, **more})

    def use(self, tool: str, arguments: Record, output: str, remark: str = "", details: Record | None = None) -> None:
        call = f"toolu_{self.agent or self.session}_{len(self.records)}"
        usage = {"input_tokens": 4, "cache_creation_input_tokens": 900, "cache_read_input_tokens": 30_000}
        reply = {"id": f"msg_{call}", "model": "claude-sonnet-4-5", "usage": {**usage, "output_tokens": 120}}
        blocks: list[Record] = [{"type": "text", "text": remark}] if remark else []
        for block in [*blocks, {"type": "tool_use", "id": call, "name": tool, "input": arguments}]:
            self.add("assistant", {**reply, "role": "assistant", "content": [block]})
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        self.add("user", {"role": "user", "content": [result]}, toolUseResult=details or {"stdout": output})

    def save(self, folder: Path) -> int:
        name = f"{self.session}/subagents/agent-{self.agent}" if self.agent else self.session
        return write(folder / f"{name}.jsonl", self.records)


def chat_row(task: int, attempt: int, reply: str) -> Record:
    messages = [{"role": "user", "content": f"Do task {task}."}, {"role": "assistant", "content": reply}]
    return {"run": f"run{attempt % 2}", "task": f"t{task}", "score": (task + attempt) % 3 // 2, "messages": messages}
