"""Runs programs alternately, and keeps their times and peak memory."""

import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median


@dataclass
class Job:
    command: list[str | Path]
    folder: Path
    environment: dict[str, str] = field(default_factory=dict)
    #: It prints its own seconds.
    is_self_timed: bool = False
    #: Removed before each run.
    output: Path | None = None
    seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)

    def run(self) -> None:
        if self.output:
            shutil.rmtree(self.output, ignore_errors=True)
        with tempfile.TemporaryFile() as printed, tempfile.NamedTemporaryFile() as peak:
            # A child's peak starts at its parent's, so a small program stands between.
            command: list[str | Path] = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *self.command]
            start = time.perf_counter()
            done = subprocess.run(
                command, cwd=self.folder, env=self.environment, stdout=printed, stderr=subprocess.PIPE
            )
            elapsed = time.perf_counter() - start
            if done.returncode != 0:
                sys.exit(f"{self.command} failed:\n{done.stderr.decode()}")
            printed.seek(0)
            self.seconds.append(float(printed.read()) if self.is_self_timed else elapsed)
            self.megabytes.append(int(peak.read()) * 1024 / 1e6)

    def __str__(self) -> str:
        return f"{median(self.seconds):.2f} s, {max(self.megabytes):,.0f} MB"


def alternate(jobs: list[Job], rounds: int) -> None:
    """One more round comes first, to warm the cache."""
    for _ in range(rounds + 1):
        for job in jobs:
            job.run()
    for job in jobs:
        del job.seconds[0]


def ratio(over: Job, under: Job) -> str:
    """The median of the rounds' own ratios, and their range."""
    each = [a / b for a, b in zip(over.seconds, under.seconds, strict=True)]
    return f"{median(each):.1f} ({min(each):.1f} to {max(each):.1f})"
