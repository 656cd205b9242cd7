"""What `filter` writes has the survivors' rows for pyarrow, and loads in `datasets` and Inspect as the input did."""

import datetime
import decimal
import gzip
import json
import os
import subprocess

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import sessift, sessift_json, write_lines

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import ClassLabel, Dataset, DatasetDict, load_dataset, load_from_disk  # noqa: E402
from inspect_ai.log import (  # noqa: E402
    EvalLog,
    EvalSample,
    EvalSpec,
    read_eval_log,
    read_eval_log_sample_summaries,
    write_eval_log,
)
from inspect_ai.scorer import Score  # noqa: E402

CARD = """---
license: mit
dataset_info:
  splits:
  - name: train
    num_bytes: 1000
    num_examples: 12
  - name: test
    num_bytes: 100
    num_examples: 2
  download_size: 1100
  dataset_size: 1100
configs:
- config_name: default
  data_files:
  - split: train
    path: {train}
  - split: test
    path: data/test-*
---
# Synthetic rollouts
"""


def row(number, reward):
    messages = [{"role": "user", "content": f"Question {number}"}, {"role": "assistant", "content": "Answer"}]
    return {"id": f"r{number}", "reward": float(reward), "messages": messages}


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=3)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=2))
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode()))
    else:
        write_lines(path, rows)


def loaded(folder, *name):
    splits = load_dataset(str(folder), *name, cache_dir=str(folder.parent / "cache"))
    return {split: rows.to_list() for split, rows in splits.items()}


def keep_successes(folder):
    sessift("filter", folder / "in", "--where", "success", "--out", folder / "out")
    return folder / "out"


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "jsonl.gz", "json"])
@pytest.mark.parametrize("train", [None, "data/train-*", "data/train-*-of-00003.{0}", "[{1}]"])
def test_a_hub_folder_loads_without_its_lost_shard_and_split(tmp_path, ending, train):
    shards = [
        [row(number, number >= 4 and number % 3 > 0) for number in range(start, start + 4)] for start in (0, 4, 8)
    ]
    names = [f"data/train-{number:05}-of-00003.{ending}" for number in range(3)]
    for name, rows in zip(names, shards, strict=True):
        write_rows(tmp_path / "in" / name, rows)
    write_rows(tmp_path / f"in/data/test-00000-of-00001.{ending}", [row(20, 0), row(21, 0)])
    if train:
        (tmp_path / "in/README.md").write_text(CARD.format(train=train.format(ending, ", ".join(names))))
    assert [len(rows) for rows in loaded(tmp_path / "in").values()] == [12, 2]
    assert loaded(keep_successes(tmp_path)) == {"train": [row(number, 1) for number in (4, 5, 7, 8, 10, 11)]}


def test_each_subset_loads_even_if_it_repeats_another(tmp_path):
    subsets = {"all": [row(0, 1), row(1, 0)], "same": [row(0, 1), row(1, 0)], "lost": [row(2, 0)]}
    for name, rows in subsets.items():
        write_rows(tmp_path / f"in/{name}/train.parquet", rows)
    configs = "".join(f"  - config_name: {name}\n    data_dir: {name}\n" for name in subsets)
    (tmp_path / "in/README.md").write_text(f"---\nconfigs:\n{configs}---\n")
    out = keep_successes(tmp_path)
    assert loaded(out, "all") == loaded(out, "same") == {"train": [row(0, 1)]}
    assert sessift_json("filter", out)["sessions"] == 1


def test_a_data_sets_features_are_kept(tmp_path):
    rows = Dataset.from_list([{**row(number, number % 2), "level": number % 3} for number in range(9)])
    rows = rows.cast_column("level", ClassLabel(names=["easy", "fair", "hard"]))
    (tmp_path / "in").mkdir()
    rows.to_parquet(tmp_path / "in/train.parquet")
    after = load_dataset(str(keep_successes(tmp_path)), cache_dir=str(tmp_path / "cache"))["train"]
    assert after.features == rows.features and after.to_list() == rows.to_list()[1::2]


def test_a_saved_folder_loads_without_its_lost_shard_and_split(tmp_path):
    rows = [row(number, number in (0, 1, 2, 7)) for number in range(9)]
    saved = DatasetDict(train=Dataset.from_list(rows), test=Dataset.from_list([row(20, 0)]))
    saved.save_to_disk(tmp_path / "in", num_shards={"train": 3, "test": 1})
    before, after = load_from_disk(tmp_path / "in"), load_from_disk(keep_successes(tmp_path))
    assert {split: kept.to_list() for split, kept in after.items()} == {"train": [rows[n] for n in (0, 1, 2, 7)]}
    assert after["train"]._fingerprint != before["train"]._fingerprint
    # A text of the next shard can be in the padding of one that loses no row.
    assert b"Question 3" not in (tmp_path / "out/train/data-00000-of-00002.arrow").read_bytes()


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "lz4", "brotli", "zstd"])
def test_ordered_categories_keep_their_order(tmp_path, codec):
    scale = pa.array(["easy", "medium", "hard", "unheard of"])
    levels = pa.DictionaryArray.from_arrays([0, 2, 0, 1], scale, ordered=True)
    table = pa.Table.from_pylist([row(number, number % 2) for number in range(4)]).append_column("level", levels)
    (tmp_path / "in").mkdir()
    pq.write_table(table, tmp_path / "in/rows.parquet", compression=codec)
    [after] = pq.read_table(keep_successes(tmp_path) / "rows.parquet")["level"].chunks
    assert after.dictionary == scale and after.to_pylist() == ["hard", "medium"]


def table_of_many_types():
    numbers = range(700)
    moment = datetime.datetime(2026, 1, 1)
    columns = {
        "when": (pa.timestamp("ms", "Europe/Paris"), lambda n: moment + datetime.timedelta(n)),
        "times": (pa.list_(pa.timestamp("us")), lambda n: [moment, None][: n % 3]),
        "day": (pa.date32(), lambda n: moment.date()),
        "span": (pa.duration("s"), lambda n: n),
        "price": (pa.decimal128(12, 3), lambda n: decimal.Decimal(n) / -8),
        "kind": (pa.dictionary(pa.int8(), pa.string()), lambda n: "abc"[n % 3]),
        "notes": (pa.large_string(), lambda n: "é" * n),
        "digest": (pa.binary(2), lambda n: n.to_bytes(2)),
        "bytes": (pa.binary(), lambda n: b"\xff" * (n % 4)),
        "large": (pa.uint64(), lambda n: 2**64 - 1 - n),
        "small": (pa.int8(), lambda n: -(n % 100)),
        "vector": (pa.list_(pa.float32(), 2), lambda n: [n, 0.5]),
        "tags": (pa.map_(pa.string(), pa.int32()), lambda n: [("a", n)]),
        "nothing": (pa.null(), lambda n: None),
    }
    table = pa.Table.from_pylist([row(n, n % 3 == 0 and not 200 <= n < 400) for n in numbers])
    for name, (kind, value) in columns.items():
        values = [None if n % 7 == 0 and name != "vector" else value(n) for n in numbers]
        table = table.append_column(pa.field(name, kind, metadata={"about": name}), pa.array(values, kind))
    return table.replace_schema_metadata({"made": "synthetic"})


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "zstd"},
        {"compression": "none", "use_dictionary": False, "data_page_version": "2.0", "write_page_index": True},
        {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
        {"store_decimal_as_integer": True, "store_schema": False},
        "duckdb",
    ],
)
def test_parquet_keeps_its_rows_types_metadata_and_codecs(tmp_path, options):
    (tmp_path / "in").mkdir()
    path, table = tmp_path / "in/rows.parquet", table_of_many_types()
    if options == "duckdb":
        extras = "uuid() AS uuid, 1.5::DECIMAL(20, 2) AS wide, '[1]'::JSON AS json"
        duckdb.from_arrow(table).project(f"*, {extras}").write_parquet(str(path))
    else:
        pq.write_table(table, path, row_group_size=200, **options)
    before, after = pq.ParquetFile(path), pq.ParquetFile(keep_successes(tmp_path) / "rows.parquet")
    assert after.read().to_pylist() == [row for row in before.read().to_pylist() if row["reward"]]
    assert after.schema.equals(before.schema) and after.metadata.metadata == before.metadata.metadata
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.metadata.row_group(0).column(0).compression == before.metadata.row_group(0).column(0).compression


def test_inspect_reads_a_log_that_was_cut(tmp_path):
    spec = EvalSpec(created="2026-01-01T00:00:00Z", task="sums", dataset={}, model="demo/large", config={})
    samples = [
        EvalSample(id=name, epoch=epoch, input="Add.", target="2", scores={"match": Score(value=value)})
        for name, values in {"a": "CI", "b/c": "IC", "d": "II"}.items()
        for epoch, value in enumerate(values, start=1)
    ]
    (tmp_path / "in").mkdir()
    for name in ["log.eval", "log.json"]:
        log = EvalLog(status="success", eval=spec.model_copy(update={"task_id": name}), samples=samples)
        write_eval_log(log, tmp_path / "in" / name)
    for path in keep_successes(tmp_path).glob("log.*"):
        before = read_eval_log(tmp_path / "in" / path.name).samples
        assert read_eval_log(path).samples == [sample for sample in before if sample.scores["match"].value == "C"]
        assert [(it.id, it.epoch) for it in read_eval_log_sample_summaries(path)] == [("a", 1), ("b/c", 2)]
    assert sessift_json("filter", tmp_path / "out")["sessions"] == 4


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("data_page_version", ["1.0", "2.0"])
def test_rows_that_fill_several_pages_are_cut_whole(tmp_path, use_dictionary, data_page_version):
    rows = [row(number, number % 3 == 1 or number > 30) for number in range(40)]
    for number, each in enumerate(rows):
        each["messages"] *= 1 + number % 5
        each["notes"] = [[f"note {number}", None] * (number % 4), None, []] if number % 7 else None
        each["sizes"] = [1, 2, 3]
    table, path = pa.Table.from_pylist(rows), tmp_path / "in/rows.parquet"
    path.parent.mkdir()
    small_pages = {"write_batch_size": 1, "data_page_size": 1, "dictionary_pagesize_limit": 200}
    pq.write_table(table, path, use_dictionary=use_dictionary, data_page_version=data_page_version, **small_pages)
    written, kept = keep_successes(tmp_path) / path.name, [each for each in rows if each["reward"]]
    assert pq.read_table(written).to_pylist() == kept
    assert pl.read_parquet(written).to_dicts() == kept
    assert duckdb.read_parquet(str(written)).arrow().read_all().to_pylist() == kept


def write_batches(new_writer):
    def write(table, path):
        with new_writer(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)

    return write


def write_parquet(table, path):
    pq.write_table(table, path, row_group_size=3, compression="none")


TABLE_FILES = {
    "parquet": (write_parquet, pq.read_table),
    "feather": (write_batches(pa.ipc.new_file), lambda path: pa.ipc.open_file(path).read_all()),
    "arrow": (write_batches(pa.ipc.new_stream), lambda path: pa.ipc.open_stream(path).read_all()),
}


@pytest.mark.parametrize("ending", TABLE_FILES)
@pytest.mark.parametrize("name", ["category", "categories", "view", "views", "list_view"])
def test_nothing_of_a_dropped_row_is_left_in_a_dictionary_or_a_buffer(tmp_path, ending, name):
    (write, read), rows = TABLE_FILES[ending], [row(number, number < 8 or number % 2) for number in range(16)]
    texts = [f"the text of {'kept' if each['reward'] else 'dropped'} row {each['id']}" for each in rows]
    categories, views, offsets = pa.array(texts).dictionary_encode(), pa.array(texts, pa.string_view()), range(17)
    column = {
        "category": categories,
        "categories": pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays([categories], ["name"])),
        "view": views,
        "views": pa.ListArray.from_arrays(offsets, views),
        "list_view": pa.ListViewArray.from_arrays(offsets[:-1], [1] * 16, categories),
    }[name]
    scale, levels = pa.array(["easy", "medium", "hard", "unheard of"]), [2 - number // 6 for number in range(16)]
    table = pa.Table.from_pylist(rows).append_column(name, column)
    table = table.append_column("level", pa.DictionaryArray.from_arrays(levels, scale, ordered=True))
    (tmp_path / "in").mkdir()
    # The first shard loses no row, and can have the texts of both.
    shards = {f"a.{ending}": table.slice(0, 8), f"b.{ending}": table.slice(8)}
    for file, shard in shards.items():
        write(shard, tmp_path / "in" / file)
    out = keep_successes(tmp_path)
    assert b"dropped" in (tmp_path / f"in/b.{ending}").read_bytes()
    for file in shards:
        before, after = read(tmp_path / "in" / file), read(out / file)
        assert after.schema.equals(before.schema)
        assert after.to_pylist() == [each for each in before.to_pylist() if each["reward"]]
        assert all(chunk.dictionary == scale for chunk in after["level"].chunks)
        assert b"dropped" not in (out / file).read_bytes()


def test_a_page_that_fails_its_checksum_is_refused(tmp_path, capfd):
    path, rows = tmp_path / "rows.parquet", [row(number, number % 2) | {"note": "intact"} for number in range(4)]
    pq.write_table(pa.Table.from_pylist(rows), path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"intact", b"broken"))
    with pytest.raises(subprocess.CalledProcessError):
        sessift("filter", path, "--where", "success", "--out", tmp_path / "out")
    assert "checksum" in capfd.readouterr().err
