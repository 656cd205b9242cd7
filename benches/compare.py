"""Times sessift beside its peers, and prints rows of Markdown. `benches/run` installs the peers and calls this."""

import argparse
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import corpora
import page
from shapes import GROWTH, LATER, QUERY
from timing import Job, alternate, ratio

ROLLOUTS = {"long": (12_000, 80, 1900), "short": (1_000_000, 2, 100)}
REPOSITORY = Path(__file__).resolve().parent.parent
COMMANDS = [
    ["sessions", "--where", "success", "--limit", "100"],
    ["stats", "--by", "run"],
    ["tasks", "--matching", "flag IS NULL", "--format", "csv"],
    ["sweep", "--vary", "tool_calls", "--against", "success"],
    ["query", "SELECT success, avg(tool_calls) FROM sessions GROUP BY success"],
    ["dataset", "--to", "trl", "--sample", "100"],
    ["export"],
]
#: The flags that the table of growth leaves out of a command.
UNTELLING = {"--to", "--out", "--force", "--profile", "--where", "--labels", "--question", "--model"}


@dataclass
class Bench:
    sessift: Path
    work: Path
    rounds: int

    def corpus(self, name: str, fill: Callable[..., None], *arguments: object) -> Path:
        folder, unfinished = self.work / name, self.work / "unfinished"
        if not folder.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            fill(unfinished, *arguments)
            unfinished.rename(folder)
        return folder

    def ours(self, *words: str | Path) -> Job:
        return Job([self.sessift, *words], self.work)

    def writing(self, out: str, *words: str | Path) -> Job:
        return Job([self.sessift, *words, "--out", out], self.work, output=self.work / out)

    def peer(self, *words: str | Path) -> Job:
        return Job(
            [sys.executable, Path(__file__).resolve().with_name("peers.py"), *words], self.work, is_self_timed=True
        )

    def report(self, rows: list[tuple[str, Job, str, Job | None]]) -> None:
        """Each row is some work, sessift's job, and the name and job of what it is compared with."""
        jobs = {id(job): job for _, ours, _, peer in rows for job in (ours, peer) if job}
        alternate(list(jobs.values()), self.rounds)
        for work, ours, name, peer in rows:
            compared = f"{name}, {peer} | {ratio(peer, ours)}" if peer else " | "
            print(f"| {work} | {ours} | {compared} |", flush=True)


def small(bench: Bench) -> None:
    folder = bench.corpus("small", corpora.small)
    polars = bench.peer("polars-audit", folder)
    bench.report(
        [
            ("`audit`, `small`", bench.ours("audit", folder), "polars", polars),
            ("`export`, `small`", bench.writing("archive", "export", folder), "polars' audit", polars),
        ]
    )


def heavy(bench: Bench) -> None:
    folder = bench.corpus("heavy", corpora.heavy)
    one_file = bench.corpus("joined", corpora.joined, folder)
    audit, export = bench.ours("audit", folder), bench.writing("archive", "export", folder)
    bench.report(
        [
            ("`audit`, `heavy`", audit, "DuckDB", bench.peer("duckdb-audit", folder)),
            ("`export`, `heavy`", export, "DuckDB", bench.peer("duckdb-export", folder, "peer.parquet")),
            (
                "`audit`, its archive",
                bench.ours("audit", "archive"),
                "DuckDB",
                bench.peer("duckdb-parquet", "peer.parquet"),
            ),
            ("`audit`, `heavy` as one file", bench.ours("audit", one_file), "As many files", audit),
        ]
    )


def transcripts(bench: Bench) -> None:
    folder = bench.corpus("transcripts", corpora.transcripts)
    session, word = min(folder.glob("projects/*/*.jsonl")).stem, "cache997 schema"
    [program] = (path for path in bench.work.glob("node_modules/@ccusage/*/**/ccusage") if path.is_file())
    places = {"CLAUDE_CONFIG_DIR": str(folder), "HOME": str(bench.work)}
    ccusage = Job([program, *"claude session --offline --json --mode calculate".split()], bench.work, places)
    ripgrep = Job([shutil.which("rg") or "rg", "--no-ignore", word, folder], bench.work)
    audit, export = bench.ours("audit", folder), bench.writing("archive", "export", folder)
    stats = bench.ours("stats", folder)
    dataset = bench.writing("cases", "dataset", "archive", "--profile", "all", "--to", "chat")
    bench.report(
        [
            ("`audit`, `transcripts`", audit, "ccusage", ccusage),
            ("`stats`, `transcripts`", stats, "ccusage", ccusage),
            ("", stats, "DuckDB's sum of tokens", bench.peer("duckdb-tokens", folder)),
            ("`inspect`, `transcripts`", bench.ours("inspect", folder), "ccusage", ccusage),
            ("`export`, `transcripts`", export, "", None),
            ("`dataset --to chat`, its archive", dataset, "The export", export),
            ("`show`, its archive", bench.ours("show", session, "archive"), "", None),
            ("`explain`, its archive", bench.ours("explain", session, "archive"), "", None),
            ("`search`, its archive", bench.ours("search", word, "archive"), "ripgrep on the captures", ripgrep),
        ]
    )


def trials(bench: Bench) -> None:
    folder = bench.corpus("trials", corpora.trials)
    stats = bench.ours("stats", folder, "--by", "run")
    bench.report([("`stats`, `trials`", stats, "DuckDB", bench.peer("duckdb-stats", folder))])


def rollouts(bench: Bench) -> None:
    peek = "peek=subtype = 'tool_call' AND text ~ 'git (log|show)'"
    conditions = [f"--where={condition}" for condition in ["success", "assistant_turns <= 60", "count_peek = 0"]]
    for name, shape in ROLLOUTS.items():
        folder = bench.corpus(name, corpora.rollouts, *shape)
        rules: list[str | Path] = [folder, "--count", peek, *conditions, "--max-per-task=2"]
        ours, cascade = bench.writing("survivors", "filter", *rules), bench.peer("duckdb-filter", folder)
        bench.report(
            [
                (f"`filter --out`, `{name}`", ours, "DuckDB", bench.peer("duckdb-filter", folder, "kept.parquet")),
                ("", ours, "polars", bench.peer("polars-filter", folder, "kept.parquet")),
                (f"`filter`, `{name}`", bench.ours("filter", *rules), "DuckDB's cascade", cascade),
                (f"`audit`, `{name}`", bench.ours("audit", *rules), "DuckDB's cascade", cascade),
            ]
        )


def tokens(bench: Bench) -> None:
    """The peer would take half an hour over all of `long`."""
    folder = bench.corpus("long-800", corpora.rollouts, 800, *ROLLOUTS["long"][1:])
    tokenizer = bench.corpus("tokenizer", corpora.tokenizer)
    ours = bench.writing("cases", "dataset", folder, "--to", "trl", "--tokenizer", tokenizer)
    peer = bench.peer("datasets-tokens", folder, tokenizer)
    bench.report([("`dataset --to trl --tokenizer`, 800 rows of `long`", ours, "`datasets.map`", peer)])


def commands(bench: Bench) -> None:
    """Those that have no peer, on the repository's samples and on a million rows."""
    folders = [REPOSITORY / "data-samples/runs", bench.corpus("short", corpora.rollouts, *ROLLOUTS["short"])]
    print("\n| Command | 192 attempts | `short` |\n|---|---|---|")
    for words in COMMANDS:
        jobs = [bench.ours(*words, folder) for folder in folders]
        if words[0] in ("dataset", "export"):
            jobs = [bench.writing("written", *words, folder) for folder in folders]
        alternate(jobs, 1)
        print(f"| `{shlex.join(words)}` | {jobs[0]} | {jobs[1]} |", flush=True)
    module = {"PYTHONPATH": str(REPOSITORY / "python"), "SESSIFT": str(bench.sessift)}
    script = "import sessift, sys; sessift.open(sys.argv[1]).sessions(where='success', columns='session_id,score')"
    jobs = [Job([sys.executable, "-B", "-c", script, folder], bench.work, module) for folder in folders]
    alternate(jobs, 1)
    print(f"| Python's `open(…).sessions(…)`, with its start-up | {jobs[0]} | {jobs[1]} |", flush=True)


def million(bench: Bench) -> None:
    bench.report([("`audit`, `million`", bench.ours("audit", bench.corpus("million", corpora.million)), "", None)])


def view(bench: Bench) -> None:
    page.report(bench.sessift, bench.corpus("short", corpora.rollouts, *ROLLOUTS["short"]), bench.work, bench.rounds)


def growth_job(bench: Bench, folder: Path, words: list[str]) -> Job:
    if (folder / LATER).exists():
        Job([bench.sessift, "export", "rows.jsonl", "--out", "archive"], folder).run()
        (folder / LATER).rename(folder / "rows.jsonl")
    return Job([bench.sessift, *((folder / word).read_text() if word == QUERY else word for word in words)], folder)


def growth(bench: Bench) -> None:
    print("\n| Shape | Command | At 1,000 | At 10,000 | Growth in time |\n|---|---|---|---|---|")
    for shape, words in GROWTH:
        folders = [bench.corpus(f"{shape.__name__}-{size}", shape, size) for size in (1000, 10_000)]
        less, more = (growth_job(bench, folder, words) for folder in folders)
        alternate([less, more], bench.rounds)
        flags = [word for word in words if word.startswith("--") and word not in UNTELLING]
        form = ["--to", words[words.index("--to") + 1]] if "--to" in words else []
        command, name = " ".join([words[0], *form, *flags]), shape.__name__.replace("_", " ")
        print(f"| {name} | `{command}` | {less} | {more} | {ratio(more, less)} |", flush=True)


def main() -> None:
    in_order = [small, heavy, transcripts, trials, rollouts, tokens, million, commands, view, growth]
    suites = {suite.__name__: suite for suite in in_order}
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("--sessift", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="where corpora are kept between runs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--suite", choices=suites, action="append", help="default: all")
    arguments = parser.parse_args()
    bench = Bench(arguments.sessift.resolve(), arguments.work.resolve(), arguments.rounds)
    print("| Work | sessift | Peer | Ratio |\n|---|---|---|---|")
    for name in arguments.suite or suites:
        suites[name](bench)


if __name__ == "__main__":
    main()
