"""A corpus, whose methods are the commands."""

import json
import os
import tempfile
import warnings
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, Generic, Self, TypeVar, Unpack, overload

import polars as pl

from sessift import _binary, _inputs
from sessift import _options as takes
from sessift._errors import GateNotMet, SessiftError, SessiftWarning, UsageError
from sessift._options import AnyPath, as_flags
from sessift._report import Report
from sessift._scratch import Scratch

#: What `filter` gives without `out`: a frame if one was opened, and else a report.
Filtered = TypeVar("Filtered")
# The column in which `filter` numbers a frame's rows.
ROW_NUMBER = "sessift_row_number"


@overload
def open(*inputs: AnyPath, **options: Unpack[takes.OpenOptions]) -> "Corpus[Report]": ...
@overload
def open(frame: pl.DataFrame | pl.LazyFrame, /, **options: Unpack[takes.OpenOptions]) -> "Corpus[pl.DataFrame]": ...
@overload
def open(*inputs: object, **options: Unpack[takes.OpenOptions]) -> "Corpus[Any]": ...
def open(*inputs: object, **options: Unpack[takes.OpenOptions]) -> "Corpus[Any]":
    """Reads capture files, folders, zips, tars and archives; URLs such as s3:// and hf://; and frames of rows.

    A frame is one of polars or pandas, an Arrow table or a `datasets.Dataset`. With no input, it reads the default
    locations.
    """
    return Corpus(inputs, options)


class Corpus(Generic[Filtered]):
    """The sessions of some inputs, as they were when `open` read them.

    Captures are parsed once, into a private temporary archive. That goes with the corpus, or with `close`.
    """

    def __init__(self, inputs: tuple[object, ...], options: takes.OpenOptions) -> None:
        self._opened_in = Path.cwd()
        self._scratch = Scratch()
        self._remove_scratch = weakref.finalize(self, self._scratch.remove)
        self._options = _with_whole_paths(self._with_files({**options, "storage_options": None}))
        self._warned_on_opening: list[str] = []
        self._inputs: list[str] = []
        self._rows: _inputs.Frame | None = None
        for number, given in enumerate(inputs, start=1):
            if _inputs.is_url(given):
                self._inputs += map(
                    str, _inputs.fetch(str(given), self._scratch.path, options.get("storage_options", {}))
                )
            elif isinstance(given, str | os.PathLike):
                self._inputs.append(os.fspath(given))
            else:
                rows, name = _inputs.in_memory(given), "frame" if len(inputs) == 1 else f"frame-{number}"
                self._rows = rows if len(inputs) == 1 else None
                self._inputs.append(str(self._scratch.path / f"{name}.parquet"))
                _inputs.write_rows(rows, Path(self._inputs[-1]))

        is_one_archive = len(self._inputs) == 1 and Path(self._inputs[0], "catalog").is_dir()
        self._archive = Path(self._inputs[0]).absolute() if is_one_archive else self._scratch.path / "archive"
        if not is_one_archive:
            answer = self._run(self._export_arguments(self._archive, {}), depth=4)
            self._warned_on_opening = answer.warnings

    def sessions(self, **options: Unpack[takes.SessionsOptions]) -> pl.DataFrame:
        """Every session with its verdict. `passed=True` keeps only those that pass."""
        return self._frame("sessions", [], options)

    def events(self, **options: Unpack[takes.Selection]) -> pl.DataFrame:
        """The events of the selected sessions, in order. On a large corpus, `query` can take fewer."""
        unknown = options.keys() - takes.Selection.__annotations__.keys()
        if unknown:
            raise UsageError(f"events() takes no `{min(unknown)}`", "join events to sessions in query()")
        return self._frame("query", ["SELECT * FROM events ORDER BY source, session_id, seq"], options)

    def search(self, regex: takes.Regex, **options: Unpack[takes.SearchOptions]) -> pl.DataFrame:
        """The messages, calls and results whose text matches."""
        return self._frame("search", [takes.as_regex(regex)], options)

    def query(self, sql: str, **options: Unpack[takes.Scope]) -> pl.DataFrame:
        """Runs SQL, or a named query, over events, sessions, verdicts, problems, attributes and findings."""
        return self._frame("query", [sql], options)

    def columns(self, **options: Unpack[takes.Scope]) -> pl.DataFrame:
        """Every column that a rule can use, with its type, its meaning and the sources that fill it."""
        return self._frame("columns", [], options)

    def audit(self, **options: Unpack[takes.AuditOptions]) -> Report:
        """What a filter keeps and drops, and why."""
        return self._report("audit", [], options)

    @overload
    def filter(self, out: None = None, **options: Unpack[takes.FilterOptions]) -> Filtered: ...
    @overload
    def filter(self, out: AnyPath, **options: Unpack[takes.FilterOptions]) -> Report: ...
    def filter(self, out: AnyPath | None = None, **options: Unpack[takes.FilterOptions]) -> Any:
        """The cascade or, of a frame, the rows that pass.

        With `out`, it judges the inputs as they are now, and writes those that pass unchanged.
        """
        judging = {name: value for name, value in options.items() if name != "force"}
        if out is None:
            return self._report("filter", [], judging) if self._rows is None else self._passing_rows(judging)
        # The temporary archive does not have the files.
        writing = {**options, "out": out, "format": "json", "from_export": None}
        answer = self._run(self._arguments("filter", [], writing), depth=3)
        return Report(json.loads(answer.output), self._renderer(self._arguments("filter", [], judging)))

    def compare(self, a: AnyPath, b: AnyPath, **options: Unpack[takes.CompareOptions]) -> Report:
        """The sessions whose verdict flips between two profiles."""
        return self._report("compare", [os.fspath(a), os.fspath(b)], options)

    def stats(self, **options: Unpack[takes.StatsOptions]) -> Report:
        """Scores with their intervals, pass@k, tokens and cost, for each group."""
        return self._report("stats", [], options)

    def contrast(self, a: str, b: str, **options: Unpack[takes.ContrastOptions]) -> Report:
        """Compares the sessions that meet two SQL conditions. Every difference is B less A."""
        return self._report("contrast", [a, b], options)

    def tasks(self, **options: Unpack[takes.TasksOptions]) -> pl.DataFrame:
        """A row for each task, with its attempts, its success rate and a flag if it is broken or trivial."""
        return self._frame("tasks", [], options)

    def sweep(self, **options: Unpack[takes.SweepOptions]) -> Report:
        """What other settings, or each threshold on the column `vary`, would pass."""
        return self._report("sweep", [], options)

    def explain(self, session: str, **options: Unpack[takes.ExplainOptions]) -> Report:
        """One session's verdict, down to the file and line."""
        return self._report("explain", [session], options)

    def show(self, session: str, **options: Unpack[takes.ShowOptions]) -> Report:
        """Every prompt, reply, call and result of a session. Its `timeline` has each text whole."""
        return self._report("show", [session], options)

    def inspect(self, **options: Unpack[takes.InspectOptions]) -> Report:
        """What went wrong in each session."""
        return self._report("inspect", [], options)

    def judge(self, out: AnyPath, *, model: str, **options: Unpack[takes.JudgeOptions]) -> dict[str, Any]:
        """Asks a model about those that pass, and writes labels to `out`. Only with `endpoint` is anything sent."""
        answer = self._run(self._arguments("judge", [], {**options, "model": model, "out": out, "format": "json"}), 3)
        for gate in answer.unmet_gates:
            warnings.warn(gate, SessiftWarning, stacklevel=2)
        report: dict[str, Any] = json.loads(answer.output)
        return report

    def export(self, out: AnyPath, **options: Unpack[takes.ExportOptions]) -> dict[str, Any]:
        """Brings the archive `out` up to date with the inputs as they are now, and says what changed."""
        changes: dict[str, Any] = json.loads(self._run(self._export_arguments(out, options), depth=3).output)
        return changes

    def dataset(self, out: AnyPath, *, to: str, **options: Unpack[takes.DatasetOptions]) -> dict[str, Any]:
        """Writes the sessions that pass as an eval or as training data, and returns its manifest."""
        self._run(self._arguments("dataset", [], {**options, "to": to, "out": out}), depth=3)
        manifest: dict[str, Any] = json.loads(Path(out, "manifest.json").read_bytes())
        return manifest

    def close(self) -> None:
        """Removes the temporary archive."""
        self._remove_scratch()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"sessift.open({', '.join(map(repr, self._inputs))})"

    def _passing_rows(self, options: Mapping[str, object]) -> _inputs.Frame:
        """The command chooses the rows, and their numbers lead back to the frame, which keeps its own types."""
        with tempfile.TemporaryDirectory(dir=self._scratch.path) as folder:
            numbered, out = Path(folder, Path(self._inputs[0]).name), Path(folder, "passed")
            _inputs.write_rows(self._rows, numbered, ROW_NUMBER)
            *arguments, _ = self._arguments("filter", [], {**options, "out": out, "from_export": None})
            try:
                self._run([*arguments, str(numbered)], depth=4)
            except SessiftError as error:
                if error.code != "nothing_passes":
                    raise
            written = [pl.read_parquet(file, columns=[ROW_NUMBER])[ROW_NUMBER] for file in out.glob("*.parquet")]
            return _inputs.take(self._rows, [number for numbers in written for number in numbers])

    def _frame(self, command: str, words: list[str], options: Mapping[str, object]) -> pl.DataFrame:
        arguments = self._arguments(command, words, {**options, "format": "arrow"})
        # Through a file, so that the bytes are not held beside the frame that is made from them.
        with tempfile.TemporaryFile(dir=self._scratch.path) as rows:
            self._run(arguments, depth=4, into=rows)
            rows.seek(0)
            return pl.read_ipc(rows)

    def _renderer(self, command_line: list[str]) -> Callable[[str], str]:
        command, *arguments = command_line

        def render(format: str) -> str:
            self._check_open()
            drawn = _binary.run([command, f"--format={format}", *arguments], self._scratch)
            if drawn.error:
                raise drawn.error
            return drawn.output.decode("utf-8")

        return render

    def _report(self, command: str, words: list[str], options: Mapping[str, object]) -> Report:
        _, *arguments = self._arguments(command, words, options)
        answer = self._run([command, "--format=json", *arguments], depth=4)
        report = Report(json.loads(answer.output), self._renderer([command, *arguments]))
        if answer.unmet_gates:
            error = GateNotMet("; ".join(answer.unmet_gates))
            error.report = report
            raise error
        return report

    def _arguments(self, command: str, words: list[str], options: Mapping[str, object]) -> list[str]:
        self._check_open()
        too_late = options.keys() & {*takes.Reading.__annotations__, "storage_options"}
        if too_late:
            raise UsageError(f"the captures have been parsed, so `{min(too_late)}` comes too late", "give it to open()")
        flags = as_flags({**self._options, "from_export": self._archive, **self._with_files(options)})
        return [command, *flags, "--", *words, *self._named_inputs()]

    def _export_arguments(self, out: AnyPath, options: Mapping[str, object]) -> list[str]:
        own = {
            **self._options,
            "labels": None,
            "prices": None,
            "success": None,
            **options,
            "out": out,
            "format": "json",
        }
        return ["export", *as_flags(own), "--", *self._named_inputs()]

    def _named_inputs(self) -> list[str]:
        """As they were given, for as long as that still leads to them."""
        has_moved = Path.cwd() != self._opened_in
        return [str(self._opened_in / path) if has_moved else path for path in self._inputs]

    def _with_files(self, options: Mapping[str, Any]) -> dict[str, object]:
        """Copies the options, with each frame of labels written to a file."""
        labels = options.get("labels")
        if labels is None:
            return dict(options)
        files: list[AnyPath] = []
        for given in labels if isinstance(labels, list | tuple) else [labels]:
            if isinstance(given, str | os.PathLike):
                files.append(given)
                continue
            file = Path(tempfile.mkdtemp(dir=self._scratch.path), "labels.parquet")
            (given.collect() if isinstance(given, pl.LazyFrame) else pl.DataFrame(given)).write_parquet(file)
            files.append(file)
        return {**options, "labels": files}

    def _check_open(self) -> None:
        if not self._remove_scratch.alive:
            raise SessiftError("this corpus is closed", "open its inputs again")

    def _run(self, arguments: list[str], depth: int, into: IO[bytes] | None = None) -> _binary.Answer:
        """`depth` counts the calls from the user's code to here, so that a warning points at their line."""
        self._check_open()
        answer = _binary.run(arguments, self._scratch, into)
        for message in answer.warnings:
            if message not in self._warned_on_opening:
                warnings.warn(message, SessiftWarning, stacklevel=depth)
        if answer.error:
            raise answer.error
        return answer


def _with_whole_paths(options: dict[str, Any]) -> dict[str, Any]:
    """Every later call reads these files, and the working folder may have changed by then."""
    if options.get("labels"):
        options["labels"] = [os.path.abspath(file) for file in options["labels"]]
    if options.get("prices"):
        options["prices"] = os.path.abspath(options["prices"])
    return options
