"""Checks columns whose values repeat only after thousands of new ones. Its argument is the host.

Each such value must still have just one entry in its dictionary. The format allows more, but pyarrow then gives wrong
values when it reads the column as a dictionary.
"""

import random
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

rng = random.Random(5)
ids = [rng.randbytes(15 if index % 3 else 6).hex() for index in range(20_000)]
rows = range(200_000)
columns = {
    "cycles": [ids[row % len(ids)] for row in rows],
    "stops": [ids[min(row, 9_999)] for row in rows],
    "number": [min(row, 29_999) * 0x9E3779B97F4A7C15 % 2**63 for row in rows],
    "unique": [f"{row}{ids[row % len(ids)]}" for row in rows],
}
pl.DataFrame(columns).write_csv("in.csv")
flags = ["--header", "--types", "number:int", "--plugin", "parquet", "--writers", "one", "--no-sync"]
subprocess.run([sys.argv[1], "run", "in.csv", "-o", "out", *flags], check=True)

path = Path("out/part.parquet")
assert pq.read_table(path, read_dictionary=["cycles", "stops"]).to_pydict() == columns
group = pq.read_metadata(path).row_group(0)
assert [group.column(index).has_dictionary_page for index in range(4)] == [True, True, True, False]
for name in ["cycles", "stops", "number"]:
    last = columns[name][-1]
    assert pl.scan_parquet(path).filter(pl.col(name) == last).collect().height == columns[name].count(last), name
