"""Makes local files of what `open` takes beside paths: frames and URLs."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from sessift._errors import SessiftError, UsageError

#: A polars or pandas frame, an Arrow table or a `datasets.Dataset`. None of the others need be installed.
Frame = Any


class File(NamedTuple):
    #: With its protocol, unless it is local.
    url: str
    size: int
    written: datetime | None


def is_url(given: object) -> bool:
    return isinstance(given, str) and re.match(r"[a-z][a-z0-9+]+://", given) is not None


def fetch(url: str, folder: Path, storage_options: Mapping[str, Any]) -> list[Path]:
    """Copies a file, a folder or a pattern's matches to `folder/PROTOCOL/PATH`, so that locators still name them."""
    named, files = list_files(url, storage_options)
    copy_files(files, folder, storage_options)
    return [_inside(folder, path) for path in named]


def store_of(url: str, storage_options: Mapping[str, Any]) -> tuple[Any, str]:
    """The fsspec file system of a URL or a path, and the path within it."""
    try:
        import fsspec

        store, path = fsspec.url_to_fs(url, **(storage_options if is_url(url) else {"auto_mkdir": True}))
    except ImportError as error:
        raise SessiftError(f"cannot read {url}: {error}", "pip install 'sessift[remote]'") from error
    except ValueError as error:
        raise UsageError(f"cannot read {url}: {error}", "check how the URL starts") from error
    return store, path


def list_files(url: str, storage_options: Mapping[str, Any]) -> tuple[list[str], list[File]]:
    """What a URL or a pattern names, and the files there."""
    store, path = store_of(url, storage_options)
    scheme = url.split("://")[0] + "://" if is_url(url) else ""
    with _reading(url):
        store.invalidate_cache()
        named = store.glob(path) if glob.has_magic(path) and not store.exists(path) else [path]
        found = {name: facts for path in named for name, facts in store.find(path, detail=True).items()}
        if not found:
            raise FileNotFoundError("there is no file there")
    files = [File(scheme + name, facts.get("size") or 0, facts.get("LastModified")) for name, facts in found.items()]
    return [scheme + path for path in named], files


def copy_files(files: Sequence[File], folder: Path, storage_options: Mapping[str, Any]) -> None:
    """Puts files of one store under `folder`. A local one is only linked."""
    copies = [_inside(folder, file.url) for file in files]
    for parent in {copy.parent for copy in copies}:
        parent.mkdir(parents=True, exist_ok=True)
    if not is_url(files[0].url):
        for file, copy in zip(files, copies, strict=True):
            copy.symlink_to(file.url)
        return
    with _reading(files[0].url.rpartition("/")[0]):
        store, _ = store_of(files[0].url, storage_options)
        store.get([file.url for file in files], [str(copy) for copy in copies])
    # Of two copies of a run, the one that was written first gives the name.
    for file, copy in zip(files, copies, strict=True):
        if file.written:
            os.utime(copy, (file.written.timestamp(),) * 2)


@contextlib.contextmanager
def _reading(url: str) -> Iterator[None]:
    try:
        yield
    except SessiftError:
        raise
    except Exception as error:  # Each store's library has errors of its own.
        raise SessiftError(f"cannot read {url}: {error}", "check the URL, and the credentials for its store") from error


def _inside(root: Path, url: str) -> Path:
    """A store's keys may be any text, and none of them may lead out of `root`."""
    parts = re.split(r"[/\\]", url.replace("://", "/", 1) if is_url(url) else f"file/{url}")
    return root.joinpath(*("_" if part == ".." else part for part in parts if part))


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
