"""Run everyday jobs on an S3 that answers after 30 ms, beside Polars. See `run`."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import IO

os.environ |= {"POLARS_MAX_THREADS": "2", "AWS_ALLOW_HTTP": "true"}
import polars as pl
import pyarrow.fs

ROOT = "s3://distant"
TABLE = f"{ROOT}/table/events.parquet"
SCHEMA = {
    "device": pl.Struct({"os": pl.String, "version": pl.Int32}),
    "tags": pl.List(pl.String),
}


def tags(events: pl.LazyFrame) -> str:
    ios = events.filter(pl.col("device").struct.field("os") == "ios")
    total = ios.select(pl.col("tags").list.len().sum())
    return str(total.collect(engine="streaming").item())


def from_parquet(path: str) -> Callable[[], str]:
    return lambda: tags(pl.scan_parquet(path))


def from_json(path: str) -> Callable[[], str]:
    return lambda: tags(pl.scan_ndjson(path, schema=SCHEMA))


def by_day() -> str:
    events = pl.scan_parquet(f"{ROOT}/in/events.parquet")
    events.sink_parquet(pl.PartitionBy(f"{ROOT}/theirs/", key="day"))
    return ""


COMPARED = {
    "one Parquet file": ("nested", "in", from_parquet(f"{ROOT}/in/events.parquet")),
    "one JSON file": ("json", "in", from_json(f"{ROOT}/in/events.jsonl")),
    "1,000 JSON files": ("small-files", "in", from_json(f"{ROOT}/in/small/*/*.json")),
    "write 365 days": ("by-day", "in", by_day),
    "read 365 days": ("nested", "table", from_parquet(f"{TABLE}/**/*.parquet")),
}


def upload(store: pyarrow.fs.S3FileSystem, data: Path) -> None:
    small = sorted(data.glob("small/*/*.json"))[:1000]
    for file in [data / "events.parquet", data / "events.jsonl", *small]:
        key = f"distant/in/{file.relative_to(data)}"
        with store.open_output_stream(key, compression=None) as sink:
            sink.write(file.read_bytes())


def run(command: list[str | Path], log: IO[bytes]) -> tuple[float, int, str]:
    """Return a program's seconds, its number of requests and its answer."""
    before = log.seek(0, os.SEEK_END)
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    report = dict(line.split(" ", 1) for line in output.stdout.splitlines())
    log.seek(before)
    return float(report["seconds"]), len(log.readlines()), report["digest"]


def compare(
    options: argparse.Namespace, store: pyarrow.fs.S3FileSystem, log: IO[bytes]
) -> list[float]:
    ratios = []
    for name, (job, folder, peer) in COMPARED.items():
        ours, theirs = [], []
        for _ in range(options.repeats):
            if peer is by_day:
                for written in ["distant/table", "distant/theirs"]:
                    store.delete_dir_contents(written, missing_dir_ok=True)
            command = [options.programs / "everyday", job, f"{ROOT}/{folder}", TABLE]
            seconds, requests, digest = run(command, log)
            start = time.perf_counter()
            if (answer := peer()) != digest:
                sys.exit(f"{name}: the answers differ: {digest} and {answer}")
            theirs.append(time.perf_counter() - start)
            ours.append(seconds)
        ratios.append(median(ours) / median(theirs))
        print(
            f"{name:17} rdd {median(ours):6.2f} s in {requests:5} requests  "
            f"Polars {median(theirs):6.2f} s  {ratios[-1]:5.2f}x",
            flush=True,
        )
    return ratios


def compare_with_disk(options: argparse.Namespace, log: IO[bytes]) -> None:
    """Time what Polars has no counterpart of."""
    for job in ["checkpoint", "shuffle"]:
        with tempfile.TemporaryDirectory() as folder:
            far, near = (
                sorted(
                    run([options.programs / "checkpoints", job, place], log)
                    for _ in range(options.repeats)
                )[options.repeats // 2]
                for place in [f"{ROOT}/{job}", folder]
            )
        if far[2] != near[2]:
            sys.exit(f"{job}: the answers differ: {far[2]} and {near[2]}")
        print(
            f"{job:17} rdd {far[0]:6.2f} s in {far[1]:5} requests  "
            f"on disk {near[0]:5.2f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    near = os.environ["AWS_ENDPOINT_URL"]
    store = pyarrow.fs.S3FileSystem(
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        endpoint_override=near,
        region="us-east-1",
    )
    upload(store, options.data)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    far = f"http://127.0.0.1:{port}"
    os.environ |= {"AWS_ENDPOINT_URL": far, "AWS_ENDPOINT": far}
    os.environ["RDD_MASTER"] = "local[2]"
    slow_link = [sys.executable, str(Path(__file__).with_name("slow_link.py"))]
    with tempfile.TemporaryFile() as log:
        arguments = [str(port), near.rsplit(":", 1)[1], "30"]
        link = subprocess.Popen([*slow_link, *arguments], stdout=log)
        try:
            time.sleep(1)
            ratios = compare(options, store, log)
            compare_with_disk(options, log)
        finally:
            link.terminate()
    mean, worst = geometric_mean(ratios), max(ratios)
    print(f"{mean:.2f}x Polars' time (target 0.7), at worst {worst:.2f}x (target 1.5)")
    sys.exit(mean > 0.7 or worst > 1.5)


main()
