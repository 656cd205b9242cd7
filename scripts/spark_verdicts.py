#!/usr/bin/env python3
"""Run the SQL from `sessift sql --dialect spark` over archives, and write each session's verdict as Parquet."""

import argparse
import json
import re
from functools import reduce
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import lit


def define_views(spark: SparkSession, archives: list[str]) -> None:
    """Define the two views that a script expects if it was made without naming its archives."""
    # Spark takes every path for a pattern.
    roots = [re.sub(r"[][{}*?\\]", r"\\\g<0>", archive) for archive in archives]
    manifests = [json.loads(spark.read.text(f"{root}/manifest.json", wholetext=True).collect()[0][0]) for root in roots]
    if len(roots) > 1 and any(manifest["forgotten"] for manifest in manifests):
        raise SystemExit("an archive has forgotten sessions that another may hold; merge them with `sessift export`")
    frames: dict[str, list[DataFrame]] = {"sessions": [], "events": []}
    for number, (root, manifest) in enumerate(zip(roots, manifests, strict=True)):
        listed = {"sessions": [manifest["tables"]["sessions"]], "events": [p["events"] for p in manifest["parts"]]}
        for table, files in listed.items():
            if paths := sorted({f"{root}/{file['path']}" for file in files}):
                frames[table].append(spark.read.parquet(*paths, mergeSchema=True).withColumn("archive", lit(number)))
    for table, own in frames.items():
        # Archives of different ages have different columns.
        union = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), own)
        union.createOrReplaceTempView(f"archived_{table}")


def judge(spark: SparkSession, script: str, archives: list[str], out: str) -> DataFrame:
    """Write the verdicts to the new folder `out`, and return the cascade."""
    if "VIEW archived_sessions AS" not in script:
        if not archives:
            raise SystemExit("the script names no archive, so name them here")
        define_views(spark, archives)
    *views, cascade = script.split(";\n\n")
    for view in views:
        spark.sql(view)
    spark.table("session_verdicts").write.parquet(out)
    # The cascade is counted from what was just written, and not from the archives a second time.
    spark.read.parquet(out).createOrReplaceTempView("session_verdicts")
    return spark.sql(cascade)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="*", help="folders or URLs, if the script names none")
    parser.add_argument("--sql", type=Path, required=True, help="the output of `sessift sql --dialect spark`")
    parser.add_argument("--out", required=True, help="a new folder for the verdicts")
    arguments = parser.parse_args()
    spark = SparkSession.builder.appName("sessift").getOrCreate()
    judge(spark, arguments.sql.read_text(encoding="utf-8"), arguments.archives, arguments.out).show(truncate=False)


if __name__ == "__main__":
    main()
