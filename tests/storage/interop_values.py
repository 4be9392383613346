"""Reads every type of column with DuckDB, Polars and pyarrow, where installed.

Argument: the folder that `write_every_type` of interop.rs filled.
"""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from uuid import UUID

EVERY = {
    "truth": True,
    "signed": {"_1": -(2**7), "_2": -(2**15), "_3": -(2**31), "_4": -(2**63)},
    "unsigned": {"_1": 2**8 - 1, "_2": 2**16 - 1, "_3": 2**32 - 1, "_4": 2**64 - 1},
    "huge": 10**37,
    "narrow": 0.5,
    "wide": -0.1,
    "text": "é",
    "missing": None,
    "bytes": b"\x00\xff",
    "date": date(2024, 12, 31),
    "local": datetime.fromisoformat("2024-03-01T11:30"),
    "at": datetime(2024, 3, 1, 10, 30, 0, 250, UTC),
    "clock": "11:30:00",
    "amount": Decimal("99999999999999.99"),
    "embedding": [0.25, -1.0],
    "list": [{"v": 1.5}, None],
}
# Each reader has its own way to show a map, and a UUID.
MAPS = [{"k": 1}, [("k", 1)], [{"key": "k", "value": 1}]]
UUIDS = [UUID(int=7), UUID(int=7).bytes]
FLOATS = ["-0.0", "-inf", "0.0", "inf", "nan", "nan"]
TEXTS = ['a "b", c', "two\nlines", "back\\slash"]


def check_every(reader, rows):
    [row] = rows
    assert row.pop("map") in MAPS, f"{reader}: {rows}"
    assert row == EVERY, f"{reader}: {row}"
    print(f"{reader} reads every type")


def check_floats(reader, rows):
    assert sorted(repr(row["v"]) for row in rows) == FLOATS, f"{reader}: {rows}"


def check(reader, read, count_zeros, folder):
    check_every(reader, read(folder / "every"))
    assert read(folder / "uuid")[0]["v"] in UUIDS, reader
    check_floats(reader, read(folder / "floats/parquet"))
    # A filter goes by the statistics.
    assert count_zeros(folder / "floats/parquet") == 2, reader


def with_duckdb(folder):
    import duckdb

    duck = duckdb.connect(config={"autoinstall_known_extensions": False})

    def rows(path):
        found = duck.sql(f"FROM '{path}/*.parquet'")
        names = found.columns
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]

    def count_zeros(path):
        return len(duck.sql(f"FROM '{path}/*.parquet' WHERE v = 0").fetchall())

    check(f"DuckDB {duckdb.__version__}", rows, count_zeros, folder)


def with_polars(folder):
    import polars as pl

    def scan(path):
        return pl.scan_parquet(path / "*.parquet")

    check(
        f"Polars {pl.__version__}",
        lambda path: scan(path).collect().to_dicts(),
        lambda path: scan(path).filter(pl.col("v") == 0).collect().height,
        folder,
    )


def with_pyarrow(folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    check(
        f"pyarrow {pa.__version__}",
        lambda path: pq.read_table(path).to_pylist(),
        lambda path: pq.read_table(path, filters=[("v", "=", 0.0)]).num_rows,
        folder,
    )


def with_spark(spark, folder):
    def rows(frame):
        return frame.toArrow().to_pylist()

    check_every("Spark", rows(spark.read.parquet(f"{folder}/every")))
    for kind in ["parquet", "csv", "json"]:
        path = f"{folder}/floats/{kind}"
        floats = spark.read.load(path, format=kind, schema="v double", header=True)
        check_floats(f"Spark, {kind}", rows(floats))

    def texts(**options):
        frame = spark.read.csv(f"{folder}/texts/csv", header=True, **options)
        return [row["v"] for row in rows(frame)]

    assert texts(escape='"', multiLine=True) == TEXTS
    # The manual says that Spark needs both.
    assert TEXTS not in [texts(escape='"'), texts(multiLine=True)]


def with_installed_readers(folder):
    readers = {"duckdb": with_duckdb, "polars": with_polars, "pyarrow": with_pyarrow}
    installed = [read for name, read in readers.items() if find_spec(name)]
    assert installed
    for read in installed:
        read(folder)


if __name__ == "__main__":
    with_installed_readers(Path(sys.argv[1]))
