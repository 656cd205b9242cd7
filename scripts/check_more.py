#!/usr/bin/env python3
"""Compare sessift with independent counts of real captures, from their files and from their archive.

The folder has a folder for each source, and a truth.json with each source's figures.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FIGURES = """
    SELECT count(*) AS sessions, sum(tool_calls) AS tool_calls, coalesce(sum(tool_results), 0) AS tool_results,
        sum(input_tokens) AS input_tokens, sum(generated_tokens) AS generated_tokens, round(avg(score), 6) AS mean_score
    FROM sessions
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessift", default=shutil.which("sessift") or "sessift", help="the binary")
    arguments = parser.parse_args()
    truth, failed = json.loads((arguments.folder / "truth.json").read_bytes()), 0

    def run(*words: str | Path) -> bytes:
        return subprocess.run([arguments.sessift, *words], env={}, capture_output=True, check=True).stdout

    for source, expected in truth.items():
        with tempfile.TemporaryDirectory() as scratch:
            run("export", arguments.folder / source, "--out", scratch)
            for form, path in (("files", arguments.folder / source), ("archive", Path(scratch))):
                [found] = json.loads(run("query", f"{FIGURES} WHERE source = '{source}'", path, "--format", "json"))
                if found != expected:
                    failed += 1
                    print(f"FAIL {source} from its {form}: expected {expected}, found {found}")
    print(f"more sources: {2 * len(truth) - failed} passed, {failed} failed")
    sys.exit(0 if truth and not failed else 1)


if __name__ == "__main__":
    main()
