"""Reads captures on a Spark cluster, and judges them there.

    import sessift.spark

    corpus = sessift.spark.open(spark, "s3://bucket/jobs", workspace="s3://bucket/work")
    corpus.write(corpus.verdicts(profile="solved", max_per_task=2), "s3://bucket/verdicts")

Each executor runs the `sessift` command on its share of the files, and the filter runs as the SQL that `sessift sql`
prints. So this module holds no analysis of its own.
"""

from sessift.spark._corpus import Corpus, open

__all__ = ["Corpus", "open"]
