"""Measures what a dataset's masking misses, and what it masks wrongly.

It plants seeded, made-up credentials among the lines of ordinary files, which it gives to sessift as a tool's output.
A miss leaves eight characters of a credential. Every mask in the untouched files is printed, for you to judge.

Usage: masking.py SESSIFT FOLDER-OF-SOURCE-CODE
"""

import json
import random
import re
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

FILES = 1000
ROUNDS = 20
SUFFIXES = {".py", ".js", ".ts", ".rs", ".json", ".yaml", ".toml", ".md", ".sh"}
LETTERS, HEX = string.ascii_letters + string.digits, "0123456789abcdef"

# Text with § for the credential, and the alphabet and length of that.
CREDENTIALS = [
    ("sk-ant-api03-§", LETTERS + "_-", 93),
    ("sk-proj-§", LETTERS + "_-", 120),
    ("AIza§", LETTERS + "_-", 35),
    ("AKIA§", string.ascii_uppercase + "234567", 16),
    ("aws_secret_access_key = §", LETTERS + "/+", 40),
    ("ghp_§", LETTERS, 36),
    ("glpat-§", LETTERS + "_-", 20),
    ("sk_live_§", LETTERS, 24),
    ("npm_§", LETTERS, 36),
    ('"Authorization": "Bearer §"', LETTERS, 32),
    ("redis://:§@cache.invalid:6379", LETTERS, 16),
    ("-----BEGIN EC PRIVATE KEY-----\n§\n-----END EC PRIVATE KEY-----", LETTERS + "/+", 64),
    ("SMTP_PASSWORD=§", LETTERS + "!#", 14),
    ("JWT_SECRET=§", LETTERS + "/+", 44),
    ('"password": "§"', LETTERS, 12),
    ("  password: §", LETTERS, 16),
    ("apiKey: '§',", LETTERS, 32),
    ('webhook_secret = "§"', HEX, 40),
    ("x-auth-token: §", HEX, 32),
    ("mysql --password=§ shop", LETTERS, 16),
]
# As tools print it: plain, with numbered lines, in colour, and as JSON inside JSON.
SURROUNDINGS: list[Callable[[str], str]] = [
    lambda text: text,
    lambda text: "\n".join(f"{number:6}→{line}" for number, line in enumerate(text.split("\n"), 1)),
    lambda text: "\n".join(f"\x1b[32m{line}\x1b[0m" for line in text.split("\n")),
    lambda text: json.dumps({"stdout": text.replace("\n", "\n\t")}),
    lambda text: json.dumps({"output": json.dumps({"stdout": text})}),
]


def masked(sessift: str, texts: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        rows = ({"id": f"{n:06}", "messages": [{"role": "user", "content": text}]} for n, text in enumerate(texts))
        Path(scratch, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        command = [sessift, "dataset", "rows.jsonl", "--map", "id=id", "--to", "chat", "--out", "out", "--quiet"]
        subprocess.run(command, cwd=scratch, env={}, check=True, stdout=subprocess.DEVNULL)
        with Path(scratch, "out/chat.jsonl").open(encoding="utf-8") as written:
            return [json.loads(line)["messages"][0]["content"] for line in written]


def main(sessift: str, folder: Path) -> None:
    dice = random.Random(1)
    files = [path for path in sorted(folder.rglob("*")) if path.suffix in SUFFIXES and path.is_file()]
    files = dice.sample([path for path in files if 1_000 < path.stat().st_size < 100_000], FILES)
    ordinary = [path.read_text(encoding="utf-8", errors="replace") for path in files]

    planted, texts = [], []
    for template, alphabet, length in CREDENTIALS * ROUNDS:
        for surround in SURROUNDINGS:
            secret, lines = "".join(dice.choices(alphabet, k=length)), dice.choice(ordinary).split("\n")
            place = dice.randrange(len(lines))
            around = [*lines[max(place - 5, 0) : place], template.replace("§", secret), *lines[place : place + 5]]
            planted.append((template, secret))
            texts.append(surround("\n".join(around)))
    missed = Counter(
        template
        for (template, secret), text in zip(planted, masked(sessift, texts), strict=True)
        if secret[:8] in text or secret[-8:] in text
    )
    print(f"Missed {missed.total()} of {len(planted)}: {dict(missed)}")

    masks = [found for text in masked(sessift, ordinary) for found in re.findall(r".{0,60}\[REDACTED:\w+\]", text)]
    print(f"{len(masks)} masks in {sum(map(len, ordinary)) / 1e6:.1f} MB of ordinary files:", *masks, sep="\n")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]))
