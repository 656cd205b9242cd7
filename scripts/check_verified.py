#!/usr/bin/env python3
"""Compare sessift with the truth of each trial of a real job, from its files and from their archive.

The folder has the job, and a truth.csv whose columns are those of `sessions`.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessift", default=shutil.which("sessift") or "sessift", help="the binary")
    arguments = parser.parse_args()
    truth = list(csv.DictReader((arguments.folder / "truth.csv").read_text(encoding="utf-8").splitlines()))
    jobs, failed = [path for path in arguments.folder.iterdir() if path.is_dir()], 0

    def run(*words: str | Path) -> bytes:
        return subprocess.run([arguments.sessift, *words], env={}, capture_output=True, check=True).stdout

    with tempfile.TemporaryDirectory() as scratch:
        run("export", *jobs, "--out", scratch)
        for form, inputs in (("files", jobs), ("archive", [Path(scratch)])):
            sessions = {row["name"]: row for row in json.loads(run("sessions", *inputs, "--format", "json"))}
            for expected in truth:
                row = sessions[expected["name"]]
                found = {column: "" if row[column] is None else str(row[column]) for column in expected}
                if found != expected:
                    failed += 1
                    print(f"FAIL from its {form}: expected {expected}, found {found}")
    print(f"verified: {2 * len(truth) - failed} passed, {failed} failed")
    sys.exit(0 if truth and not failed else 1)


if __name__ == "__main__":
    main()
