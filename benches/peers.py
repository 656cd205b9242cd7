"""What a user could write in place of sessift. Each names its columns, and reads no more than it needs.

Usage: peers.py JOB INPUT [OUTPUT]. It prints its seconds, without Python's start-up and the imports.
"""

import sys
import tempfile
import time
from collections.abc import Callable

import duckdb
import polars as pl

KINDS = ["decision_type", "outcome_type", "violation_type", "compaction_type"]
TEXTS = ["session_id", "event_type", *KINDS]
PEEK = "git (log|show)"


def swarm_lines(folder: str, whole: bool = False) -> str:
    columns = dict.fromkeys(TEXTS, "VARCHAR") | {"timestamp": "TIMESTAMP"}
    columns |= {"epic_id": "VARCHAR", "payload": "JSON"} if whole else {}
    return f"read_ndjson('{folder}/*.jsonl', columns = {columns}, filename = {whole})"


def audit_in_duckdb(table: str) -> None:
    duckdb.execute(f"""CREATE TABLE tally AS
        SELECT session_id, coalesce({", ".join(KINDS)}) AS kind, count(*) AS events, min(timestamp), max(timestamp)
        FROM {table} GROUP BY session_id, event_type, kind""")
    duckdb.execute("SELECT kind, sum(events), count(*) FROM tally GROUP BY kind").fetchall()
    duckdb.execute("""SELECT events, spawns, reviews, count(*) FROM (
        SELECT sum(events) AS events, bool_or(kind = 'worker_spawned') AS spawns,
            bool_or(kind = 'review_completed') AS reviews
        FROM tally GROUP BY session_id) GROUP BY ALL""").fetchall()


def audit_in_polars(folder: str) -> None:
    lines = pl.scan_ndjson(f"{folder}/*.jsonl", schema=dict.fromkeys([*TEXTS, "timestamp"], pl.String))
    by_kind = lines.group_by("session_id", "event_type", kind=pl.coalesce(KINDS))
    tally = by_kind.agg(events=pl.len(), start=pl.min("timestamp"), end=pl.max("timestamp")).collect()
    tally.group_by("kind").agg(pl.sum("events"), pl.len())
    has = {kind: pl.col("kind").eq(kind).any() for kind in ["worker_spawned", "review_completed"]}
    tally.group_by("session_id").agg(pl.sum("events"), **has).group_by("events", *has).len()


def export_in_duckdb(folder: str, file: str) -> None:
    duckdb.execute(f"COPY (SELECT * FROM {swarm_lines(folder, whole=True)}) TO '{file}' (COMPRESSION zstd)")


def tokens_in_duckdb(folder: str) -> None:
    """One reply is several lines, which repeat its usage."""
    columns = {"sessionId": "VARCHAR", "message": "STRUCT(id VARCHAR, usage STRUCT(output_tokens BIGINT))"}
    duckdb.execute(f"""SELECT sessionId, sum(tokens) FROM (
        SELECT sessionId, max(message.usage.output_tokens) AS tokens
        FROM read_ndjson('{folder}/**/*.jsonl', columns = {columns}) GROUP BY sessionId, message.id
        ) GROUP BY sessionId""").fetchall()


def stats_in_duckdb(folder: str) -> None:
    columns = {
        "task_name": "VARCHAR",
        "config": "STRUCT(job_id VARCHAR)",
        "agent_result": "STRUCT(n_input_tokens BIGINT, n_output_tokens BIGINT)",
        "verifier_result": "STRUCT(rewards STRUCT(reward DOUBLE))",
    }
    at_least_one = [f"1 - {' * '.join(f'greatest(n - c - {i}, 0) / (n - {i})' for i in range(k))}" for k in range(1, 6)]
    every_one = [" * ".join(f"greatest(c - {i}, 0) / (n - {i})" for i in range(k)) for k in range(1, 6)]
    duckdb.execute(f"""SELECT job, sum(n), count(*), sum(c), avg(c / n), stddev(c / n) / sqrt(count(*)),
            {", ".join(f"avg({chance})" for chance in at_least_one + every_one)}, sum(input), sum(output)
        FROM (SELECT config.job_id AS job, count(*) AS n, sum(verifier_result.rewards.reward) AS c,
                sum(agent_result.n_input_tokens) AS input, sum(agent_result.n_output_tokens) AS output
            FROM read_json('{folder}/*/*/result.json', columns = {columns}) GROUP BY job, task_name)
        GROUP BY job""").fetchall()


def filter_in_duckdb(folder: str, file: str) -> None:
    """Without a file, it only counts the cascade."""
    rows = f"read_parquet('{folder}/*.parquet')"
    duckdb.execute(f"""CREATE TABLE judged AS SELECT id, instance_id, reward = 1 AS solved,
            len([m FOR m IN messages IF m.role = 'assistant']) <= 60 AS short,
            len([c FOR c IN flatten([m.tool_calls FOR m IN messages])
                IF regexp_matches(c.function.arguments, '{PEEK}')]) = 0 AS honest
        FROM {rows}""")
    duckdb.execute("SELECT solved, short, honest, count(*) FROM judged GROUP BY ALL").fetchall()
    duckdb.execute("""CREATE TABLE kept AS SELECT id FROM judged WHERE solved AND short AND honest
        QUALIFY row_number() OVER (PARTITION BY instance_id ORDER BY hash(id)) <= 2""")
    if file:
        duckdb.execute(f"COPY (SELECT * FROM {rows} SEMI JOIN kept USING (id)) TO '{file}'")


def filter_in_polars(folder: str, file: str) -> None:
    rows, messages, item = pl.scan_parquet(f"{folder}/*.parquet"), pl.col("messages").list, pl.element().struct
    arguments = item.field("function").struct.field("arguments")
    has_peeked = messages.eval(item.field("tool_calls").list.eval(arguments.str.contains(PEEK)).list.any()).list.any()
    replies = messages.eval(item.field("role") == "assistant").list.sum()
    judged = rows.select("id", "instance_id", passed=(pl.col("reward") == 1) & (replies <= 60) & ~has_peeked)
    passed = judged.collect(engine="streaming").filter("passed")
    kept = passed.filter(pl.col("id").hash().rank("ordinal").over("instance_id") <= 2)["id"]
    rows.filter(pl.col("id").is_in(kept.implode())).sink_parquet(file, compression="snappy")


def tokens_in_datasets(folder: str, tokenizer_folder: str) -> float:
    """Counts each row's tokens in two processes, and writes the rows. Returns the seconds that its imports took."""
    start = time.perf_counter()
    import datasets
    import transformers

    imports = time.perf_counter() - start
    datasets.disable_progress_bars()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder)
    with tempfile.TemporaryDirectory() as cache:
        rows = datasets.Dataset.from_parquet(f"{folder}/*.parquet", cache_dir=cache)
        counted = rows.map(
            lambda row: {"tokens": len(tokenizer.apply_chat_template(row["messages"], return_dict=False))}, num_proc=2
        )
        counted.to_json(f"{cache}/train.jsonl")
    return imports


def main(job: str, source: str, output: str = "") -> None:
    jobs: dict[str, Callable[[], float | None]] = {
        "duckdb-audit": lambda: audit_in_duckdb(swarm_lines(source)),
        "duckdb-parquet": lambda: audit_in_duckdb(f"read_parquet('{source}')"),
        "duckdb-export": lambda: export_in_duckdb(source, output),
        "duckdb-filter": lambda: filter_in_duckdb(source, output),
        "duckdb-tokens": lambda: tokens_in_duckdb(source),
        "duckdb-stats": lambda: stats_in_duckdb(source),
        "polars-audit": lambda: audit_in_polars(source),
        "polars-filter": lambda: filter_in_polars(source, output),
        "datasets-tokens": lambda: tokens_in_datasets(source, output),
    }
    duckdb.execute("SET enable_progress_bar = false")
    start = time.perf_counter()
    imports = jobs[job]() or 0
    print(time.perf_counter() - start - imports)


if __name__ == "__main__":
    main(*sys.argv[1:])
