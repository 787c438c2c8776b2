"""Checks that Spark reads partitioned Parquet outputs with the right columns, types and values.

The argument is the manual's call that reads `out`, to which an append has added a column.
"""

import datetime as dt
import sys
from decimal import Decimal

from pyspark.sql import SparkSession

builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
spark = builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
frame = spark.read.parquet("typed")
assert frame.dtypes == [
    ("id", "bigint"),
    ("note", "string"),
    ("raw", "binary"),
    ("tags", "string"),
    ("ok", "boolean"),
    ("ratio", "double"),
    ("price", "decimal(9,2)"),
    ("total", "decimal(38,4)"),
    ("born", "date"),
    ("at", "timestamp"),
    ("country", "string"),
    ("day", "date"),
], frame.dtypes
rows = [tuple(row) for row in frame.withColumn("at", frame["at"].cast("string")).orderBy("id").collect()]
first = (1, "a\tb", b"x", "[1]", True, 0.5, Decimal("-1.50"), Decimal("-1e30"), dt.date(1500, 1, 1))
assert rows == [
    (*first, "1969-12-31 23:59:59.25", "a/b", dt.date(1969, 12, 31)),
    (2, "", *[None] * 10),
], rows
assert frame.where("price < 0 and at < timestamp'1970-01-01 00:00:00' and note > 'a'").count() == 1

assert spark.read.parquet("out").columns == ["id", "k"], "Spark no longer needs mergeSchema to find the added column"
merged = [row.asDict() for row in eval(sys.argv[1]).orderBy("id").collect()]
assert merged == [{"id": "1", "new": None, "k": "a"}, {"id": "2", "new": "x", "k": "b"}], merged
