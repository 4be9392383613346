"""Reads the tables of interop.rs with Spark, DuckDB, Polars and pyarrow.

Arguments: FOLDER ENDPOINT BUCKET KEY_ID SECRET_KEY
"""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import interop_values
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import s3fs
from pyspark.sql import SparkSession

FOLDER = Path(sys.argv[1])
ENDPOINT, BUCKET, KEY_ID, SECRET_KEY = sys.argv[2:]
REGION = "us-east-1"
FORMATS = ["parquet", "csv", "json"]

ODD = "a/b: é 100%="
KEYS = [
    (1, date(2024, 3, 1), ODD),
    (2, date(2024, 3, 1), None),
    (3, date(2024, 3, 2), "x"),
    (4, date(2024, 3, 1), ODD),
]
VALUES = {
    "due": (date(2024, 12, 31), pa.date32()),
    "at": (datetime(2024, 3, 1, 10, 30, 0, 250, UTC), pa.timestamp("us", "UTC")),
    "local": (datetime(2024, 3, 1, 11, 30), pa.timestamp("us")),
    "amount": (Decimal("99999999999999.99"), pa.decimal128(16, 2)),
}


def check(reader: str, path: str, table: pa.Table) -> None:
    rows = table.sort_by("id").to_pylist()
    found = [(row["id"], row["date"], row["shop"]) for row in rows]
    assert found == KEYS, f"{reader}, {path}: {found}"
    if path.endswith("parquet"):
        for name, (value, data_type) in VALUES.items():
            column = table[name]
            assert column.type == data_type, (
                f"{reader}, {path}: {name} is {column.type}"
            )
            assert column.to_pylist() == [value] * len(KEYS), (
                f"{reader}, {path}: {column}"
            )
    print(f"{reader} reads {path}")


def read_with_pyarrow(
    path: str, kind: str, store: pyarrow.fs.FileSystem | None
) -> pa.Table:
    # pyarrow infers only integers and text from the names of folders.
    keys = ds.partitioning(
        pa.schema([("date", pa.date32()), ("shop", pa.string())]), flavor="hive"
    )
    return ds.dataset(path, format=kind, partitioning=keys, filesystem=store).to_table()


def main() -> None:
    interop_values.with_installed_readers(FOLDER)
    bucket = pyarrow.fs.S3FileSystem(
        access_key=KEY_ID,
        secret_key=SECRET_KEY,
        region=REGION,
        endpoint_override=ENDPOINT,
    )
    # DuckDB's own S3 client is an extension that it would download.
    duck = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
    )
    duck.execute("SET TimeZone = 'UTC'")
    duck.register_filesystem(
        s3fs.S3FileSystem(
            key=KEY_ID,
            secret=SECRET_KEY,
            endpoint_url=ENDPOINT,
            client_kwargs={"region_name": REGION},
        )
    )
    polars_options: dict[str, Any] = {
        "aws_access_key_id": KEY_ID,
        "aws_secret_access_key": SECRET_KEY,
        "aws_region": REGION,
        "aws_endpoint_url": ENDPOINT,
        "aws_allow_http": "true",
    }
    for root, store, options in [
        (str(FOLDER), None, None),
        (f"s3://{BUCKET}", bucket, polars_options),
    ]:
        for kind in FORMATS:
            path = f"{root}/{kind}"
            check(
                "pyarrow",
                path,
                read_with_pyarrow(path.removeprefix("s3://"), kind, store),
            )
            query = f"FROM read_{kind}('{path}/**/*.{kind}', hive_partitioning = true)"
            check("DuckDB", path, duck.sql(query).to_arrow_table())
        # Polars takes columns from folders only for Parquet.
        scan = pl.scan_parquet(
            f"{root}/parquet/", storage_options=options, credential_provider=None
        )
        check("Polars", f"{root}/parquet", scan.collect().to_arrow())

    killed = f"{FOLDER}/killed"
    assert len(list(Path(killed).glob("_rdd-staging-*/part-*"))) == 3
    assert duck.sql(f"SELECT count(*) FROM '{killed}/**/*.parquet'").fetchall() == [
        (2,)
    ]
    assert pl.read_parquet(f"{killed}/**/*.parquet").height == 2
    assert read_with_pyarrow(killed, "parquet", None).num_rows == 2

    # pyspark has no S3 client, so Spark reads a copy of the bucket's objects.
    copy = FOLDER / "bucket"
    for entry in bucket.get_file_info(pyarrow.fs.FileSelector(BUCKET, recursive=True)):
        if entry.is_file:
            target = copy / entry.path.removeprefix(f"{BUCKET}/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(bucket.open_input_stream(entry.path).read())
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.warehouse.dir", str(FOLDER / "warehouse"))
        .getOrCreate()
    )
    for path in [f"{root}/{kind}" for root in [FOLDER, copy] for kind in FORMATS]:
        frame = spark.read.load(
            path, format=Path(path).name, header=True, inferSchema=True
        )
        check("Spark", path, frame.toArrow())
    assert spark.read.parquet(killed).count() == 2
    interop_values.with_spark(spark, FOLDER)
    spark.stop()


main()
