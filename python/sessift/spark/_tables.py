"""Parquet at a URL as a Spark frame, and back. It goes through fsspec, so Spark needs no connector for the store."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession

from sessift._errors import SessiftError
from sessift._inputs import store_of
from sessift.spark._export import INPUTS

#: Events can be megabytes long, so few are held at a time.
BATCH_ROWS = 2048
#: The column that has the number that a row's file was given.
ARCHIVE = "archive"
#: From the path of an executor's copy back to that of the file.
REAL_PATHS = [(rf"^.*?/\.sessift-[^/]+/{INPUTS}/([^/]+)/", r"\1://"), (r"^file://", "/")]


def joined(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """An attribute has the narrowest type that holds its values, which may be another in each archive."""
    types: dict[str, set[pa.DataType]] = {}
    for column in itertools.chain.from_iterable(schemas):
        is_text = pa.types.is_string_view(column.type) or pa.types.is_large_string(column.type)
        types.setdefault(column.name, set()).add(pa.string() if is_text else column.type)
    numbers = {pa.int64(), pa.float64()}
    return pa.schema(
        (name, own.pop() if len(own) == 1 else pa.float64() if own == numbers else pa.string())
        for name, own in types.items()
    )


def read(
    spark: SparkSession, files: Sequence[tuple[int, str]], schema: pa.Schema, storage_options: Mapping[str, Any]
) -> DataFrame:
    """The rows of numbered files. A column that one lacks is null."""
    empty = spark.createDataFrame(schema.append(pa.field(ARCHIVE, pa.int64())).empty_table())
    wanted = _arrow_schema(empty)

    def rows_of(listings: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for listed in (row for listing in listings for row in listing.to_pylist()):
            store, path = store_of(listed["url"], storage_options)
            with store.open(path) as file:
                table = pyarrow.parquet.ParquetFile(file)
                names = [name for name in table.schema_arrow.names if name in schema.names]
                for batch in table.iter_batches(BATCH_ROWS, columns=names):
                    yield _fitted(batch.append_column(ARCHIVE, pa.repeat(listed["number"], len(batch))), wanted)

    tasks = max(1, min(len(files), 8 * spark.sparkContext.defaultParallelism))
    listing = spark.createDataFrame(spark.sparkContext.parallelize(files, tasks), "number long, url string")
    return listing.mapInArrow(rows_of, empty.schema)


def _arrow_schema(frame: DataFrame) -> pa.Schema:
    """The types in which Spark hands over the frame's columns."""
    return frame.limit(0).toArrow().schema


def _fitted(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = {
        own.name: batch[own.name].cast(own.type) if own.name in batch.schema.names else pa.nulls(len(batch), own.type)
        for own in schema
    }
    for pattern, replacement in REAL_PATHS if "file" in columns else []:
        columns["file"] = pyarrow.compute.replace_substring_regex(columns["file"], pattern, replacement)
    return pa.RecordBatch.from_pydict(columns, schema)


def write(frame: DataFrame, url: str, storage_options: Mapping[str, Any]) -> int:
    """Returns the number of rows. A file is named after its partition, so a retry writes over what it retries."""
    store, folder = store_of(url, storage_options)
    store.invalidate_cache()
    if store.exists(folder) and store.find(folder):
        raise SessiftError(f"{url} is not empty", "name a new or empty folder", "output_exists")
    schema = _arrow_schema(frame)

    def write_part(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task, rows = TaskContext.get(), 0
        assert task is not None
        store, path = store_of(f"{url.rstrip('/')}/part-{task.partitionId():05}.parquet", storage_options)
        with store.open(path, "wb") as file, pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch.cast(schema))
                rows += len(batch)
        yield pa.RecordBatch.from_pydict({"rows": [rows]})

    return sum(part.rows for part in frame.mapInArrow(write_part, "rows long").collect())
