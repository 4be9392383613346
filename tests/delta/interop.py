"""The turns of delta-rs and Polars on the tables of interop.rs.

Arguments: STEP TABLE ENDPOINT KEY_ID SECRET_KEY ID..
"""

import sys
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, QueryBuilder, write_deltalake

STEP, TABLE, ENDPOINT, KEY_ID, SECRET_KEY = sys.argv[1:6]
IDS = [int(text) for text in sys.argv[6:]]
S3 = {
    "aws_endpoint_url": ENDPOINT,
    "aws_access_key_id": KEY_ID,
    "aws_secret_access_key": SECRET_KEY,
    "aws_region": "us-east-1",
    "aws_allow_http": "true",
}
OPTIONS = S3 if TABLE.startswith("s3://") else None
SCHEMA = pa.schema(
    [
        ("id", pa.int64()),
        ("date", pa.date32()),
        ("shop", pa.string()),
        ("at", pa.timestamp("us", "UTC")),
        ("local", pa.timestamp("us")),
        ("amount", pa.decimal128(16, 2)),
        ("ratio", pa.float64()),
        ("tags", pa.list_(pa.string())),
        ("buyer", pa.struct([("name", pa.string())])),
    ]
)


def sale(number: int) -> dict[str, Any]:
    seconds = timedelta(seconds=1_700_000_000 + number, microseconds=250)
    return {
        "id": number,
        "date": date(2024, 3, 1 + number // 10),
        "shop": [None, "x", "a/b: é 100%="][number % 3],
        "at": datetime.fromtimestamp(0, UTC) + seconds,
        "local": datetime.fromisoformat("2024-03-01T11:30:00"),
        "amount": Decimal(9_999_999_999_999_999 - number) / 100,
        "ratio": float("inf") if number == 7 else number / 4,
        "tags": [f"tag {number}"] * (number % 3),
        "buyer": {"name": f"{number:x>100}"} if number % 2 == 0 else None,
    }


def sales(numbers: Iterable[int]) -> pa.Table:
    return pa.Table.from_pylist([sale(number) for number in numbers], SCHEMA)


def opened() -> DeltaTable:
    return DeltaTable(TABLE, storage_options=OPTIONS)


def check() -> None:
    """Each reader has all the rows, and finds some by their statistics."""
    query = QueryBuilder().register("sales", opened())
    frame = pl.scan_delta(TABLE, storage_options=OPTIONS)
    readers = {
        "delta-rs": pa.table(query.execute("select * from sales").read_all()),
        "pyarrow": opened().to_pyarrow_dataset().to_table(),
        "Polars": frame.collect().to_arrow(),
    }
    for name, table in readers.items():
        rows = sorted(table.to_pylist(), key=lambda row: row["id"])
        assert rows == [sale(number) for number in IDS], (name, rows)
    for column in ["id", "at", "ratio"]:
        value = sale(7)[column]
        found = opened().to_pyarrow_dataset().to_table(filter=pc.field(column) == value)
        assert found["id"].to_pylist() == [7], column
        assert frame.filter(pl.col(column) == value).collect()["id"].to_list() == [7]


def create() -> None:
    keys = ["date", "shop"]
    write_deltalake(TABLE, sales(IDS), partition_by=keys, storage_options=OPTIONS)


def change() -> None:
    check()
    assert opened().transaction_version("load 30") == 0
    opened().delete("id = 4")
    merge = opened().merge(sales([41, 42, 43]), "old.id = new.id", "new", "old")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    pl.DataFrame(sales([44, 45])).write_delta(
        TABLE, mode="append", storage_options=OPTIONS
    )
    opened().optimize.compact()
    retention = {"delta.deletedFileRetentionDuration": "interval 0 seconds"}
    opened().alter.set_table_properties(retention)
    opened().create_checkpoint()


def constrain() -> None:
    check()
    opened().alter.add_constraint({"known": "id < 50"})


{"create": create, "change": change, "constrain": constrain}[STEP]()
