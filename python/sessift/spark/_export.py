"""An executor's task: it exports one share, and puts the archive in the workspace."""

import itertools
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from sessift import _binary, _inputs
from sessift._errors import SessiftError
from sessift._scratch import Scratch
from sessift.spark._dealing import Share

#: The folder, within an executor's scratch folder, that its share is copied to.
INPUTS = "inputs"


@dataclass
class Exported:
    share: Share
    warnings: list[str]
    #: A failure that no retry would mend, such as a limit.
    error: SessiftError | None = None
    #: Absent if the share has no session.
    archive: str | None = None
    #: By table, the URLs of its Parquet files.
    tables: dict[str, list[str]] = field(default_factory=dict)
    schemas: dict[str, pa.Schema] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    has_forgotten: bool = False


def export(share: Share, workspace: str, flags: list[str], storage_options: Mapping[str, Any]) -> Exported:
    """Each try writes a folder of its own, and only the one that Spark takes the result of is ever read."""
    scratch = Scratch()
    try:
        inputs, local = scratch.path / INPUTS, scratch.path / "archive"
        for _, files in itertools.groupby(sorted(share), key=lambda file: file.url.partition("/")[0]):
            _inputs.copy_files(list(files), inputs, storage_options)
        answer = _binary.run(["export", *flags, f"--out={local}", "--", str(inputs)], scratch)
        warnings = [warning.replace(f"{inputs}/file/", "/").replace(f"{inputs}/", "") for warning in answer.warnings]
        if answer.error:
            return Exported(share, warnings, None if answer.error.code == "no_sessions" else answer.error)
        ties = _binary.run(["ties", "--", str(local)], scratch)
        if ties.error:
            return Exported(share, warnings, ties.error)
        digests = pa.array(map(int, ties.output.split()), pa.int64())
        pyarrow.parquet.write_table(pa.table({"tie": digests}), local / "ties.parquet")

        archive = f"{workspace}/{uuid.uuid4().hex}"
        store, path = _inputs.store_of(archive, storage_options)
        store.put(f"{local}/", path, recursive=True)
        manifest = json.loads((local / "manifest.json").read_bytes())
        paths = {name: [manifest["tables"][name]["path"]] for name in ("sessions", "problems")}
        paths |= {"events": sorted({part["events"]["path"] for part in manifest["parts"]}), "ties": ["ties.parquet"]}
        return Exported(
            share,
            warnings,
            archive=archive,
            tables={name: [f"{archive}/{path}" for path in own] for name, own in paths.items()},
            schemas={name: pyarrow.parquet.read_schema(local / own[0]) for name, own in paths.items() if own},
            sources=list(manifest["summary"]["sources"]),
            has_forgotten=bool(manifest["forgotten"]),
        )
    finally:
        scratch.remove()
