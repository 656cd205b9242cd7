"""A corpus whose archives a cluster has made, and whose tables are Spark frames."""

import os
import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Unpack

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, functions

from sessift import _binary, _inputs
from sessift import _options as takes
from sessift._errors import SessiftError, SessiftWarning, UsageError
from sessift._options import AnyPath, as_flags
from sessift._scratch import Scratch
from sessift.spark import _tables
from sessift.spark._dealing import Share, deal, groups
from sessift.spark._export import Exported, export

#: The sources for which the default profile is `full-cycle`, which is also what `sessift sql` assumes.
SWARMS = {"swarm-tools", "polly"}


def open(
    spark: SparkSession,
    *inputs: AnyPath,
    workspace: AnyPath,
    share_bytes: int = 1 << 30,
    storage_options: Mapping[str, Any] | None = None,
    source: takes.Texts | None = None,
    **reading: Unpack[takes.Reading],
) -> "Corpus":
    """Has the executors export captures and archives, in shares of about `share_bytes`, to the folder `workspace`.

    The inputs and the workspace are URLs, or paths that every executor can reach.
    """
    storage, roots, files = storage_options or {}, [], []
    for given in map(_whole, inputs):
        named, found = _inputs.list_files(given, storage)
        roots += [root.rstrip("/") for root in named]
        files += found
    folder = _whole(workspace)
    if any(f"{folder}/".startswith(f"{root}/") for root in roots):
        raise UsageError(f"the workspace {folder} is inside an input", "name a folder beside the inputs")
    flags = as_flags({**reading, "source": source})
    task = partial(export, workspace=folder, flags=flags, storage_options=storage)
    corpus = Corpus(spark, _run(spark, task, deal(files, roots, share_bytes)), storage)
    while tied := corpus._tied_shares():
        corpus._read_again(tied, task)
    for warning in (warning for exported in corpus._exported for warning in exported.warnings):
        warnings.warn(warning, SessiftWarning, stacklevel=2)
    if not corpus.archives:
        raise SessiftError("no sessions found in the inputs", "check their URLs or paths", "no_sessions")
    return corpus


def _whole(given: AnyPath) -> str:
    return os.fspath(given).rstrip("/") if _inputs.is_url(given) else os.path.abspath(given)


def _run(spark: SparkSession, task: Callable[[Share], Exported], shares: list[Share]) -> list[Exported]:
    results = spark.sparkContext.parallelize(shares, max(1, len(shares))).map(task).collect()
    for result in results:
        if result.error:
            raise result.error
    return results


class Corpus:
    """The sessions of some inputs, in archives that have nothing in common."""

    def __init__(self, spark: SparkSession, exported: list[Exported], storage_options: Mapping[str, Any]) -> None:
        self._spark, self._exported, self._storage = spark, exported, storage_options

    @property
    def archives(self) -> list[str]:
        """The URL of each share's archive."""
        return [exported.archive for exported in self._exported if exported.archive]

    def sessions(self) -> DataFrame:
        """One row for each session, with its attributes."""
        self._define_views({"profile": "all"})
        stored = self._table("sessions", lambda name: name in ("source", "session_id") or name.startswith("attr_"))
        sessions = self._spark.table("sessions")
        has_attributes = len(stored.columns) > 3
        return sessions.join(stored.drop(_tables.ARCHIVE), ["source", "session_id"]) if has_attributes else sessions

    def events(self, *columns: str) -> DataFrame:
        """One row for each event. Only the `columns` that are named are read, or all if none is."""
        events = self._table("events", lambda name: name in columns or not columns).drop(_tables.ARCHIVE)
        return events.select(*columns) if columns else events

    def problems(self) -> DataFrame:
        """One row for each bad or doubtful record, and for each file that was skipped."""
        return self._table("problems").drop(_tables.ARCHIVE)

    def verdicts(self, **filter: Unpack[takes.Filter]) -> DataFrame:
        """One row for each session, with a column for each rule, `passed` and `dropped_by`."""
        self._define_views(filter)
        return self._spark.table("session_verdicts")

    def cascade(self, **filter: Unpack[takes.Filter]) -> DataFrame:
        """One row for each rule, with the numbers of sessions that enter it and that it drops."""
        self._define_views(filter)
        return self._spark.table("filter_cascade").orderBy("step")

    def write(self, frame: DataFrame, url: AnyPath) -> int:
        """Writes a frame as Parquet into a new or empty folder, and returns its number of rows."""
        return _tables.write(frame, _whole(url), self._storage)

    def _table(self, name: str, is_wanted: Callable[[str], bool] = lambda _: True) -> DataFrame:
        files = [(number, url) for number, it in enumerate(self._exported) for url in it.tables.get(name, [])]
        schema = _tables.joined(it.schemas[name] for it in self._exported if name in it.schemas)
        return _tables.read(self._spark, files, pa.schema(it for it in schema if is_wanted(it.name)), self._storage)

    def _define_views(self, filter: Mapping[str, object]) -> None:
        has_swarms = any(SWARMS.intersection(exported.sources) for exported in self._exported)
        profile = filter.get("profile") or os.environ.get("SESSIFT_PROFILE") or ("full-cycle" if has_swarms else "all")
        scratch = Scratch()
        try:
            answer = _binary.run(["sql", "--dialect=spark", *as_flags({**filter, "profile": profile})], scratch)
        finally:
            scratch.remove()
        if answer.error:
            raise answer.error
        script = answer.output.decode()
        # Spark cannot tell a reader in Python which columns a query needs.
        words = set(re.findall(r"\w+", script.lower()))
        for table in ("sessions", "events"):
            # No two archives have anything in common, so to the script's own checks they are one.
            frame = self._table(table, words.__contains__).withColumn(_tables.ARCHIVE, functions.lit(0))
            frame.createOrReplaceTempView(f"archived_{table}")
        for view in script.split(";\n\n")[:-1]:
            self._spark.sql(view)

    def _tied_shares(self) -> list[set[int]]:
        """The groups of shares whose sessions would be others if they had been read together."""
        if len(self.archives) < 2:
            return []
        if any(exported.has_forgotten for exported in self._exported):
            return [set(range(len(self._exported)))]
        holders = self._table("ties").groupBy("tie").agg(functions.collect_set(_tables.ARCHIVE).alias("shares"))
        shared = holders.where(functions.size("shares") > 1).select(functions.sort_array("shares")).distinct()
        return groups(row[0] for row in shared.collect())

    def _read_again(self, tied: list[set[int]], task: Callable[[Share], Exported]) -> None:
        shares = [[file for number in sorted(group) for file in self._exported[number].share] for group in tied]
        replaced = set().union(*tied)
        for archive in filter(None, (self._exported[number].archive for number in replaced)):
            store, path = _inputs.store_of(archive, self._storage)
            store.rm(path, recursive=True)
        kept = [exported for number, exported in enumerate(self._exported) if number not in replaced]
        self._exported = kept + _run(self._spark, task, shares)
