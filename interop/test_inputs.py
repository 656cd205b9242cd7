"""Data sets as other programs save them, frames, workbooks and URLs."""

import bz2
import json
import lzma

import datasets
import fsspec
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest
from conftest import REPOSITORY, SAMPLES, sessift_json, write_lines

import sessift

ROWS = [
    {
        "id": f"r{number}",
        "score": float(number % 2),
        "messages": [{"role": "user", "content": f'Say "é", {number}.\nNow.'}, {"role": "assistant", "content": "é"}],
    }
    for number in range(1500)
]
FIGURES = "SELECT name, score, messages, first_prompt, final_answer FROM sessions ORDER BY name"
TEXT = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def with_json_cells():
    return pl.DataFrame([{**row, "messages": json.dumps(row["messages"])} for row in ROWS])


def in_long_window(path):
    """The frame's header asks for the 2 GiB window of `zstd --long=31`, and its one block is stored as it is."""
    blocks = [TEXT[start : start + 100_000] for start in range(0, len(TEXT), 100_000)]
    headers = [(len(block) << 3 | (block is blocks[-1])).to_bytes(3, "little") for block in blocks]
    path.write_bytes(b"\x28\xb5\x2f\xfd\x00" + bytes([21 << 3]) + b"".join(map(bytes.__add__, headers, blocks)))


WRITERS = {
    "rows.feather": lambda path: pa.feather.write_feather(pa.Table.from_pylist(ROWS), path),
    "rows.arrow": lambda path: pl.DataFrame(ROWS).write_ipc(path, compression="zstd"),
    "stream.arrow": lambda path: pl.DataFrame(ROWS).write_ipc_stream(path),
    "saved": lambda path: datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)).save_to_disk(path),
    "rows.csv": lambda path: with_json_cells().to_pandas().to_csv(path),
    "rows.tsv": lambda path: with_json_cells().write_csv(path, separator="\t"),
    "rows.jsonl.xz": lambda path: path.write_bytes(lzma.compress(TEXT)),
    "rows.jsonl.bz2": lambda path: path.write_bytes(bz2.compress(TEXT)),
    "rows.jsonl.zst": in_long_window,
    "rows.json": lambda path: pl.DataFrame(ROWS).to_pandas().to_json(path, orient="table"),
}


@pytest.mark.filterwarnings("error::sessift.SessiftWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_reads_as_its_jsonl_twin_and_gives_its_rows_back(name, tmp_path):
    write_lines(tmp_path / "twin.jsonl", ROWS)
    (tmp_path / "in").mkdir()
    WRITERS[name](tmp_path / "in" / name)
    twin = sessift.open(tmp_path / "twin.jsonl").query(FIGURES)
    corpus = sessift.open(tmp_path / "in")
    assert corpus.query(FIGURES).equals(twin)
    corpus.filter(tmp_path / "kept", where="success")
    assert sessift.open(tmp_path / "kept" / name).query(FIGURES).equals(twin.filter(score=1))
    if name == "saved":
        assert datasets.load_from_disk(tmp_path / "kept/saved")["train"].to_list() == ROWS[1::2]


@pytest.mark.parametrize("source", ["langsmith", "langfuse"])
def test_a_bulk_export_reads_as_the_json_does(source, tmp_path):
    [file] = (REPOSITORY / "core/tests/samples" / source).iterdir()
    records = [json.loads(line) for line in file.read_text().splitlines()]
    rows = records[0].get("observations") or [{**a, **b} for a, b in zip(records[::2], records[1::2], strict=True)]
    cells = [{key: compact(it) if isinstance(it, dict | list) else it for key, it in row.items()} for row in rows]
    pl.DataFrame(cells).write_parquet(tmp_path / "rows.parquet")
    pl.DataFrame(cells).write_csv(tmp_path / "rows.csv")
    said = "SELECT subtype, text, input_tokens FROM events WHERE text IS NOT NULL ORDER BY seq"
    expected = sessift_json("query", said, file)
    assert len(expected) == 4
    for name in ("rows.parquet", "rows.csv"):
        assert sessift_json("query", said, tmp_path / name) == expected


@pytest.mark.parametrize(
    "make, rows_of",
    [
        (pl.DataFrame, pl.DataFrame.to_dicts),
        (pl.LazyFrame, pl.DataFrame.to_dicts),
        (pa.Table.from_pylist, pa.Table.to_pylist),
        (lambda rows: datasets.Dataset.from_list(rows[::-1]).select(range(19, -1, -1)), datasets.Dataset.to_list),
    ],
)
def test_filter_on_a_frame_gives_one_of_its_kind(make, rows_of):
    corpus = sessift.open(make(ROWS[:20]))
    assert corpus.audit(where="success")["passed"] == 10
    assert rows_of(corpus.filter(where="success")) == ROWS[1:20:2]
    assert rows_of(corpus.filter(where="score > 1")) == []
    chosen = corpus.sessions(passed=True, where="session_id < 'r15'")["name"]
    assert {row["id"] for row in rows_of(corpus.filter(where="session_id < 'r15'"))} == set(chosen)


def test_labels_and_prices_can_be_a_workbook(tmp_path):
    write_lines(tmp_path / "rows.jsonl", [{**row, "task": number} for number, row in enumerate(ROWS[:3])])
    book = openpyxl.Workbook()
    book.active.append(["How to rate"])
    ratings = book.create_sheet("Ratings")
    for row in (["Week 3"], [], ["Task", "Good", "Grade"], [0, True, 4.5], [1, False, 2], [], [2, None, None]):
        ratings.append(row)
    book.save(tmp_path / "ratings.xlsx")
    corpus = sessift.open(tmp_path / "rows.jsonl", labels=tmp_path / "ratings.xlsx")
    found = corpus.query("SELECT label_good, label_grade FROM sessions ORDER BY task").rows()
    assert found == [(True, 4.5), (False, 2.0), (None, None)]
    ratings["C5"] = "#DIV/0!"
    book.save(tmp_path / "ratings.xlsx")
    with pytest.raises(sessift.SessiftError, match="sheet `Ratings` row 5 has #DIV/0! in `Grade`"):
        corpus.sessions()

    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 2_000_000}
    write_lines(tmp_path / "priced.jsonl", [{**ROWS[0], "model": "own", "usage": usage}])
    book = openpyxl.Workbook()
    for row in (["Model", "Input", "Output"], ["own", 0.5, 2]):
        book.active.append(row)
    book.save(tmp_path / "prices.xlsx")
    assert sessift.open(tmp_path / "priced.jsonl", prices=tmp_path / "prices.xlsx").sessions()["cost_usd"][0] == 4.5


def test_a_url_reads_as_its_files_do(s3):
    fsspec.filesystem("s3", **s3).put(str(SAMPLES / "runs"), "runs/samples", recursive=True)
    figures = "SELECT session_id, run, score FROM sessions ORDER BY session_id"
    local = sessift.open(SAMPLES / "runs").query(figures)
    for url in ("s3://runs/samples", "s3://runs/samples/*.json*"):
        assert sessift.open(url, storage_options=s3).query(figures).equals(local)
    one = sessift.open("s3://runs/samples/baseline.json", storage_options=s3).query("SELECT file FROM sessions")
    assert one["file"][0].endswith("/s3/runs/samples/baseline.json")
    with pytest.raises(sessift.SessiftError, match="cannot read s3://runs/absent: there is no file"):
        sessift.open("s3://runs/absent", storage_options=s3)
