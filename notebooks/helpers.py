"""What the notebooks share. Every verdict comes from the binary, so that no rule is written twice."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

_scratch = tempfile.TemporaryDirectory(prefix="sessift-notebook-")
SCRATCH = Path(_scratch.name)


def run(*arguments: object) -> str:
    """Run `sessift`, from the PATH or from the SESSIFT variable."""
    command = [os.environ.get("SESSIFT", "sessift"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def ask(*arguments: object) -> Any:
    """A command's result as JSON."""
    return json.loads(run(*arguments, "--format", "json"))


def verdicts(*arguments: object) -> pl.DataFrame:
    """`sessift sessions` as a frame."""
    return pl.DataFrame(ask("sessions", *arguments), infer_schema_length=None)


def as_archive(path: str) -> Path:
    """The path if it is an archive, else a temporary export of it."""
    if (Path(path) / "catalog").is_dir():
        return Path(path)
    run("export", path, "--out", SCRATCH / "archive")
    return SCRATCH / "archive"
