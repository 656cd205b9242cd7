"""Deals files into shares by their names, and keeps together those that must be read together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sessift._inputs import File

Share = list[File]

#: Files that hold whole records. Any other, such as a `.json`, may be a report or a setting for those around it.
STANDS_ALONE = re.compile(
    r"\.(jsonl|parquet|arrow|feather|eval|zip|tar|tgz)(\.(gz|zst|xz|bz2))?$|^(README|LICEN|\.git)"
)
#: The names of folders that mean nothing without those beside them: reports, and the tables of a store.
PARTS = {
    *("results", "logs", "run_evaluation", "eval_outputs", "evaluation_results"),
    *("session", "message", "part", "observations", "observations_v2", "scores"),
}
SHARD_NUMBER = re.compile(r"\d+[-_]of[-_].*|^(part|shard|chunk)?[-_]?\d+\b.*")
#: Opening a file costs about as much as reading this many bytes of it.
FILE_COST = 100_000


def deal(files: Iterable[File], roots: Sequence[str], share_bytes: int) -> list[Share]:
    """Neighbours go into one share until it has `share_bytes`. `roots` are the files and folders that were named."""
    named, under_roots = set(roots), defaultdict(list)
    for file in sorted({file for file in files if "/.git/" not in file.url}):
        parts = file.url.split("/")
        above = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
        under_roots[next((folder for folder in above if folder in named), file.url)].append(file)
    shares: list[Share] = []
    size = share_bytes
    for unit in (unit for root, own in under_roots.items() for unit in _units(own, len(root) + 1)):
        if size >= share_bytes:
            shares.append([])
            size = 0
        shares[-1] += unit
        size += sum(file.size + FILE_COST for file in unit)
    return shares


def _units(files: list[File], start: int) -> Iterator[list[File]]:
    """Divides a folder as far as is safe. Each file's path within it begins at `start`."""
    plain: list[File] = []
    folders: dict[str, list[File]] = defaultdict(list)
    for file in files:
        name, slash, _ = file.url[start:].partition("/")
        (folders[name] if slash else plain).append(file)
    if folders.keys() & PARTS or not all(STANDS_ALONE.search(file.url[start:]) for file in plain):
        yield files
        return
    # The shards of a data set stay together, and so do a transcript and the folder of its workers.
    units: dict[str, list[File]] = defaultdict(list)
    for file in plain:
        stem = file.url[start:].partition(".")[0]
        units[stem if stem in folders else SHARD_NUMBER.sub("", stem)] += [file, *folders.pop(stem, [])]
    yield from units.values()
    for name, inside in folders.items():
        yield from _units(inside, start + len(name) + 1)


def groups(links: Iterable[Sequence[int]]) -> list[set[int]]:
    """The numbers that are linked to one another, directly or through others."""
    group_of: dict[int, set[int]] = {}
    for linked in links:
        largest = max((group_of.setdefault(number, {number}) for number in linked), key=len)
        for number in linked:
            if group_of[number] is not largest:
                largest |= group_of[number]
                group_of.update(dict.fromkeys(group_of[number], largest))
    return list({id(group): group for group in group_of.values()}.values())
