"""The driver of `test_spark.py`. It reads folders on two executors, and writes what it finds to its own folder.

Usage: spark_job.py FILTERS-AS-JSON FOLDER...
"""

import json
import logging
import sys
from pathlib import Path

import fsspec
from moto.server import ThreadedMotoServer
from pyspark.sql import SparkSession

import sessift.spark

filters, folders = json.loads(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]]
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
options = {"endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "key": "test", "secret": "test"}
s3 = fsspec.filesystem("s3", **options)
s3.mkdir("bucket")
files = sorted(file for folder in folders for file in folder.rglob("*") if file.is_file())
s3.put([str(file) for file in files], [f"bucket/in{file}" for file in files])

builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.sql.shuffle.partitions", 2)
spark = builder.config("spark.ui.showConsoleProgress", False).getOrCreate()
urls = [f"s3://bucket/in{folder}" for folder in folders]
corpus = sessift.spark.open(spark, *urls, workspace="s3://bucket/work", share_bytes=1_000_000, storage_options=options)
frames = {"sessions": corpus.sessions(), "events": corpus.events("source", "session_id", "seq", "file")}
frames |= {f"verdicts-{number}": corpus.verdicts(**filter) for number, filter in enumerate(filters)}
for name, frame in frames.items():
    corpus.write(frame, f"s3://bucket/out/{name}")
s3.invalidate_cache()
s3.get("bucket/out", "out", recursive=True)

local = sessift.spark.open(spark, folders[0] / "runs", workspace="work", share_bytes=1)
found = {
    "archives": len(corpus.archives),
    "cascade": [step.asDict() for step in local.cascade(profile="solved").collect()],
    "files": sorted(row.file for row in local.events("file").distinct().collect()),
}
Path("found.json").write_text(json.dumps(found))
spark.stop()
