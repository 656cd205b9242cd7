#!/usr/bin/env python3
"""Run sessift and its peers alternately with a warm cache, and print median times, ratios and peak memory.

TOOLS is a folder with corpus.py, which writes the corpora, and peers.py, which runs DuckDB and polars.
A peer's time is its own reading, without Python's start-up; sessift's is the whole process.
"""

import argparse
import json
import os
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
    is_peer: bool = False
    # Removed before each run.
    output: Path | None = None
    seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)

    def run(self) -> None:
        if self.output:
            shutil.rmtree(self.output, ignore_errors=True)
        with tempfile.TemporaryFile() as out:
            start = time.perf_counter()
            process = subprocess.Popen(self.command, stdout=out, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            elapsed = time.perf_counter() - start
            if status != 0:
                sys.exit(f"failed: {self.command}")
            out.seek(0)
            self.seconds.append(json.load(out)["seconds"] if self.is_peer else elapsed)
            self.megabytes.append(usage.ru_maxrss * 1024 / 1e6)

    def summary(self) -> str:
        return f"{median(self.seconds):.3f} s, {max(self.megabytes):.0f} MB"


def alternate(jobs: dict[str, Job], rounds: int, ratios: list[tuple[str, str]]) -> None:
    """The first round only warms the cache. A ratio is the median of the rounds' own ratios."""
    for _ in range(rounds + 1):
        for job in jobs.values():
            job.run()
    for name, job in jobs.items():
        del job.seconds[0]
        print(f"| {name} | {job.summary()} |")
    for over, under in ratios:
        each = [a / b for a, b in zip(jobs[over].seconds, jobs[under].seconds, strict=True)]
        print(f"| {over} / {under} | {median(each):.2f} ({min(each):.2f} to {max(each):.2f}) |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path, metavar="TOOLS")
    parser.add_argument("work", type=Path, metavar="WORK", help="where corpora are kept between runs")
    parser.add_argument("--sessift", default="sessift", help="a release build")
    parser.add_argument("--rounds", type=int, default=5)
    usual, growth = ["small", "heavy", "transcripts"], ["small-growth", "heavy-growth"]
    parser.add_argument("--suite", choices=usual + growth, action="append", help="default: all but the growth suites")
    arguments = parser.parse_args()
    work, rounds, chosen = arguments.work, arguments.rounds, arguments.suite or usual
    archive, parquet = work / "archive", work / "peer.parquet"

    def corpus(shape: str, scale: int = 1) -> Path:
        folder = Path(work, shape if scale == 1 else f"{shape}{scale}")
        generate = [arguments.tools / "corpus.py", shape, folder, "--scale", str(scale)]
        if not folder.exists():
            own = [Path(__file__).with_name("transcripts.py"), folder]
            subprocess.run([sys.executable, *(own if shape == "transcripts" else generate)], check=True)
        return folder

    def ours(*words: str | Path, output: Path | None = None) -> Job:
        return Job([arguments.sessift, *words], output=output)

    def peer(*words: str | Path) -> Job:
        return Job([sys.executable, arguments.tools / "peers.py", *words], is_peer=True)

    def basics(folder: Path, label: str = "") -> dict[str, Job]:
        out = Path(f"{archive}{label.strip()}")
        export = ours("export", folder, "--out", out, output=out)
        return {f"audit{label}": ours("audit", folder), f"export{label}": export}

    if "small" in chosen:
        print("\n| small | |\n|---|---|")
        small = corpus("small")
        jobs = basics(small) | {
            "polars audit": peer("polars-audit", small),
            "DuckDB audit": peer("duckdb-audit", small),
        }
        jobs["audit of 102 sessions"] = ours("audit", Path(__file__).parent.parent / "data-samples/audit102")
        alternate(jobs, rounds, [("polars audit", "audit"), ("DuckDB audit", "audit"), ("polars audit", "export")])
    if "heavy" in chosen:
        print("\n| heavy | |\n|---|---|")
        heavy = corpus("heavy")
        jobs = {"DuckDB audit": peer("duckdb-audit", heavy), **basics(heavy)}
        jobs |= {
            "DuckDB export": peer("duckdb-export", heavy, parquet),
            "export again": ours("export", heavy, "--out", archive),
        }
        jobs |= {"archive audit": ours("audit", archive), "archive sweep": ours("sweep", archive)}
        jobs |= {"DuckDB on Parquet": peer("duckdb-parquet", parquet)}
        ratios = [("DuckDB audit", "audit"), ("DuckDB export", "export"), ("export", "export again")]
        alternate(jobs, rounds, ratios + [("DuckDB on Parquet", job) for job in ("archive audit", "archive sweep")])
        size = sum(file.stat().st_size for file in archive.rglob("*") if file.is_file())
        print(f"| bytes, sessift and DuckDB | {size:,} and {parquet.stat().st_size:,} |")
    if "transcripts" in chosen:
        print("\n| transcripts | |\n|---|---|")
        transcripts, cases = corpus("transcripts"), work / "cases"
        dataset = ours("dataset", transcripts, "--profile", "all", "--to", "chat", "--out", cases, output=cases)
        alternate(basics(transcripts) | {"inspect": ours("inspect", transcripts), "dataset": dataset}, rounds, [])
    for shape in ("small", "heavy"):
        if f"{shape}-growth" in chosen:
            print(f"\n| {shape}, ten times the size | |\n|---|---|")
            jobs = basics(corpus(shape)) | basics(corpus(shape, 10), " x10")
            alternate(jobs, rounds, [("audit x10", "audit"), ("export x10", "export")])


if __name__ == "__main__":
    main()
