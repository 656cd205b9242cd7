"""Makes local files of what `open` takes beside paths: frames and URLs."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sessift._errors import SessiftError, UsageError

#: A polars or pandas frame, an Arrow table or a `datasets.Dataset`. None of the others need be installed.
Frame = Any


def is_url(given: object) -> bool:
    return isinstance(given, str) and re.match(r"[a-z][a-z0-9+]+://", given) is not None


def fetch(url: str, folder: Path, storage_options: Mapping[str, Any]) -> list[Path]:
    """Copies a file, a folder or the matches of a pattern to `folder/PROTOCOL/PATH`, so that locators still tell them."""
    try:
        import fsspec

        store, path = fsspec.url_to_fs(url, **storage_options)
    except ImportError as error:
        raise SessiftError(f"cannot read {url}: {error}", "pip install 'sessift[remote]'") from error
    except ValueError as error:
        raise UsageError(f"cannot read {url}: {error}", "check how the URL starts") from error
    root = folder / url.split("://")[0]
    try:
        named = store.glob(path) if glob.has_magic(path) else [path]
        files = [file for path in named for file in store.find(path)]
        if not files:
            raise FileNotFoundError("there is no file there")
        store.get(files, [str(_inside(root, file)) for file in files])
    except Exception as error:  # Each store's library has errors of its own.
        raise SessiftError(f"cannot read {url}: {error}", "check the URL, and the credentials for its store") from error
    return [_inside(root, path) for path in named]


def _inside(root: Path, key: str) -> Path:
    """A store's keys may be any text, and none of them may lead out of `root`."""
    return root.joinpath(*("_" if part == ".." else part for part in re.split(r"[/\\]", key) if part))


def in_memory(frame: Frame) -> Frame:
    return frame.collect() if isinstance(frame, pl.LazyFrame) else frame


def write_rows(frame: Frame, file: Path, numbered_in: str | None = None) -> None:
    """Writes a frame as Parquet. With `numbered_in`, a further column of that name has each row's number."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(frame, pl.DataFrame):
        (frame.with_row_index(numbered_in) if numbered_in else frame).write_parquet(file)
        return
    if isinstance(frame, Mapping) or not (hasattr(frame, "with_format") or hasattr(frame, "__arrow_c_stream__")):
        raise UsageError(
            f"cannot open a {type(frame).__name__}", "give a path, a URL, a frame, or one split of a data set"
        )
    import pyarrow as pa
    import pyarrow.parquet

    table = frame.with_format("arrow")[:] if hasattr(frame, "with_format") else pa.table(frame)
    pyarrow.parquet.write_table(
        table.append_column(numbered_in, pa.array(range(len(table)))) if numbered_in else table, file
    )


def take(frame: Frame, rows: Sequence[int]) -> Frame:
    """Those rows, as a frame of the same kind."""
    if isinstance(frame, pl.DataFrame):
        return frame[pl.Series(rows, dtype=pl.UInt32)]
    if hasattr(frame, "with_format"):
        return frame.select(rows)
    return frame.take(rows) if rows else frame[:0]
