#!/usr/bin/env python3
"""Compare sessift's totals on a folder of transcripts with independent counts, from the files and from an archive.

The folder has any of claude-code/, codex/ and opencode/, and a README.md with a table whose columns are
headed Claude Code, Codex and OpenCode and whose rows are named as in TOTALS below.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = {"Claude Code": "claude-code", "Codex": "codex", "OpenCode": "opencode"}
CALLS = "(SELECT * FROM events WHERE subtype = 'tool_call') AS calls"
RESULTS = "(SELECT * FROM events WHERE subtype = 'tool_result') AS results"
SAME_CALL = "calls.session_id = results.session_id AND calls.call_id = results.call_id"
TOTALS = {
    "Root sessions": "count(*) AS n FROM sessions WHERE NOT is_child",
    "Worker sessions": "count(*) AS n FROM sessions WHERE is_child",
    "Spawn calls": f"count(*) AS n FROM {CALLS} WHERE action = 'spawn'",
    "Tool calls": "sum(tool_calls) AS n FROM sessions",
    "Tool results": "sum(tool_results) AS n FROM sessions",
    "Unpaired calls": f"count(*) AS n FROM {CALLS} ANTI JOIN {RESULTS} ON {SAME_CALL}",
    "Error results": "sum(tool_errors) AS n FROM sessions",
    "Results with no call": f"count(*) AS n FROM {RESULTS} ANTI JOIN {CALLS} ON {SAME_CALL}",
    "Spawn calls with an error result": f"count(*) AS n FROM {RESULTS} WHERE action = 'spawn' AND status = 'error'",
    "Workers whose parent is not in the set": (
        "count(*) AS n FROM (SELECT * FROM sessions WHERE is_child) AS w "
        "ANTI JOIN sessions p ON w.parent_id = p.session_id"
    ),
    "Output tokens": "sum(output_tokens) AS n FROM sessions",
    "Malformed records": "count(*) AS n FROM problems WHERE malformed",
}


def expected_totals(readme: Path) -> dict[str, dict[str, int]]:
    lines = [line for line in readme.read_text(encoding="utf-8").splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    header = next((row for row in rows if SOURCES.keys() & set(row)), [])
    return {
        SOURCES[title]: {"Malformed records": 0}
        | {row[0]: int(row[column].replace(",", "")) for row in rows if row[0] in TOTALS}
        for column, title in enumerate(header)
        if title in SOURCES
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessift", default=shutil.which("sessift") or "sessift", help="the binary")
    arguments = parser.parse_args()

    def sessift(*words: str | Path) -> str:
        run = subprocess.run([arguments.sessift, *words], env={}, capture_output=True, text=True, check=False)
        return run.stdout if run.returncode == 0 else sys.exit(run.stderr)

    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        for source, expected in expected_totals(arguments.folder / "README.md").items():
            # A copy, because SQLite leaves -wal and -shm files beside a database that it reads.
            files, archive = Path(scratch, source), Path(scratch, f"{source}-archive")
            shutil.copytree(arguments.folder / source, files, copy_function=shutil.copyfile)
            for folder in [files, *files.rglob("*/")]:
                folder.chmod(0o700)
            sessift("export", files, "--out", archive)
            for name, total in expected.items():
                query = ("query", f"SELECT {TOTALS[name]}", "--format", "json")
                found = [json.loads(sessift(*query, inputs))[0]["n"] for inputs in (files, archive)]
                outcomes.append(found == [total, total])
                print(f"{'ok  ' if outcomes[-1] else 'FAIL'} {source}: {name}: {total}; files, archive: {found}")
    print(f"totals: {sum(outcomes)} passed, {outcomes.count(False)} failed")
    sys.exit(0 if outcomes and all(outcomes) else 1)


if __name__ == "__main__":
    main()
