#!/usr/bin/env python3
"""Write synthetic Claude Code transcripts for the benchmark: about 2.5 kB a line and 1 MB a session."""

import argparse
import json
import random
import uuid
from datetime import UTC, datetime
from pathlib import Path

WORDS = 'fn let cache "token" parse error\n retry(queue) schema\tworker => index.rs {value} 42 self.state'.split(" ")
TOOLS = [("Read", "file_path"), ("Edit", "file_path"), ("Bash", "command"), ("Grep", "pattern")]


def session(rng: random.Random, path: Path, start: int) -> None:
    def text(words: int) -> str:
        return " ".join(f"{word}{rng.randrange(999)}" for word in rng.choices(WORDS, k=words))

    def write(second: int, role: str, message: dict[str, object], **extra: object) -> None:
        stamp = datetime.fromtimestamp(start + second, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        head = {"type": role, "uuid": str(uuid.UUID(int=rng.getrandbits(128))), "sessionId": path.stem}
        out.write(json.dumps({**head, "timestamp": stamp, "cwd": "/demo", "message": message, **extra}) + "\n")

    with path.open("w", encoding="utf-8") as out:
        write(0, "user", {"content": text(40)})
        for step in range(1, 140):
            call = f"toolu_{rng.getrandbits(96):x}"
            tool, key = rng.choice(TOOLS)
            argument = rng.choice(["cargo test", "git status"]) if tool == "Bash" else f"src/{rng.randrange(40)}.rs"
            reply = {"id": f"msg_{call}", "model": "demo", "usage": {"input_tokens": 900, "output_tokens": 120}}
            use = {"type": "tool_use", "id": call, "name": tool, "input": {key: argument}}
            for block in [{"type": "text", "text": text(30)}, use]:
                write(step, "assistant", {**reply, "content": [block]})
            output = text(rng.randrange(20, 500))
            result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": rng.random() < 0.05}
            write(step, "user", {"content": [result]}, toolUseResult={"stdout": output})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bytes", type=int, default=10**9)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True)
    rng, written = random.Random(1), 0
    while written < arguments.bytes:
        path = arguments.folder / f"{uuid.UUID(int=rng.getrandbits(128))}.jsonl"
        session(rng, path, 1_767_225_600 + written // 1000)
        written += path.stat().st_size


if __name__ == "__main__":
    main()
