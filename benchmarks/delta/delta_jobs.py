"""Times jobs on a Delta table with rdd and with delta-rs, and compares their results.

Each run has a process of its own, and a fresh copy of a table that delta-rs wrote.
The clock runs from opening the table to the end of the job, and reading its input
from a Parquet file is part of it.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

DAYS = 30
FIRST_DAY = 19_783
MICROS_A_DAY = 86_400_000_000
PERSON = "user-0000042"
DIGEST = """select count(*), sum(id), sum(product * (id % 7)), sum(length("user")),
    sum(cast(round(amount * 100) as bigint)), count(distinct date) from sales"""


def sales(ids: np.ndarray, rows: int) -> pa.Table:
    """Sales in order of time, of which each person has about ten."""
    random = np.random.default_rng(int(ids[0]))
    micros = ids * (DAYS * MICROS_A_DAY // rows) + FIRST_DAY * MICROS_A_DAY
    users = pa.array(random.integers(0, rows // 10, len(ids))).cast(pa.string())
    countries = pa.array([f"country {number}" for number in range(50)])
    columns = {
        "id": ids,
        "date": pa.array((micros // MICROS_A_DAY).astype(np.int32), pa.date32()),
        "at": pa.array(micros, pa.timestamp("us", "UTC")),
        "user": pc.binary_join_element_wise("user", pc.utf8_lpad(users, 7, "0"), "-"),
        "country": countries.take(random.integers(0, 50, len(ids))),
        "product": random.integers(0, 20_000, len(ids), np.int32),
        "amount": random.integers(1, 100_000, len(ids)) / 100,
    }
    return pa.table(columns)


def generate(data: Path, rows: int) -> None:
    table = sales(np.arange(rows), rows)
    write_deltalake(data / "table", table, partition_by=["date"])
    more = sales(np.arange(rows, rows + rows // 10), rows)
    pq.write_table(more, data / "append.parquet", row_group_size=1 << 17)
    # Nine in ten correct the amount of a sale on any day, and the others are new.
    picks = np.random.default_rng(1).choice(rows, rows * 9 // 1000, replace=False)
    old = table.take(picks)
    old = old.set_column(6, "amount", pc.add(old["amount"], 1))
    upsert = pa.concat_tables([old, more.slice(0, rows // 1000)])
    pq.write_table(upsert, data / "upsert.parquet")


def many_files(data: Path, files: int) -> Path:
    """A log of that many files, without the files."""
    table = data / f"{files} files"
    shutil.rmtree(table, ignore_errors=True)
    (table / "_delta_log").mkdir(parents=True)
    first = Path("_delta_log") / f"{0:020}.json"
    actions = [json.loads(line) for line in (data / "table" / first).open()]
    adds = [action["add"] for action in actions if "add" in action]
    with (table / first).open("w") as log:
        log.writelines(json.dumps(it) + "\n" for it in actions if "add" not in it)
        for number in range(files):
            add = adds[number % len(adds)]
            path = add["path"].replace("part-", f"part-{number}-")
            log.write(json.dumps({"add": add | {"path": path}}) + "\n")
    return table


def peer(job: str, path: str, source: str) -> None:
    start, count = time.perf_counter(), 0
    table = DeltaTable(path)
    if job == "scan":
        query = QueryBuilder().register("sales", table)
        count = sum(batch.num_rows for batch in query.execute("select * from sales"))
    elif job == "append":
        write_deltalake(table, pq.read_table(source), mode="append")
    elif job == "delete":
        count = table.delete(f"\"user\" = '{source}'")["num_deleted_rows"]
    else:
        merge = table.merge(pq.read_table(source), "old.id = new.id", "new", "old")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()
    seconds = time.perf_counter() - start
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(json.dumps([seconds, count, int(peak) >> 10]))


def measure(command: list[str], job: str, data: Path, runs: int) -> tuple[float, str]:
    """The median time, and what came of the job."""
    copy, times = data / "copy", []
    source = PERSON if job == "delete" else str(data / f"{job}.parquet")
    for _ in range(runs):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(data / "table", copy, copy_function=os.link)
        output = subprocess.check_output([*command, job, str(copy), source])
        seconds, count, peak = json.loads(output)
        times.append(seconds)
    median = statistics.median(times)
    print(f" {median:6.2f} s {peak:5} MiB", end="", flush=True)
    digest = QueryBuilder().register("sales", DeltaTable(copy)).execute(DIGEST)
    return median, f"{count} {pa.table(digest.read_all()).to_pylist()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    data, ratios = options.data / str(options.rows), []
    if not (data / "upsert.parquet").exists():
        shutil.rmtree(data, ignore_errors=True)
        generate(data, options.rows)
    print(f"{'':8}{'rdd':>19}{'delta-rs':>19}")
    for job in ["scan", "append", "delete", "upsert"]:
        print(f"{job:8}", end="")
        ours, our_result = measure([options.program], job, data, options.runs)
        command = [sys.executable, "-B", __file__, "--peer"]
        theirs, their_result = measure(command, job, data, options.runs)
        if our_result != their_result:
            sys.exit(f"\nthe results differ: {our_result} and {their_result}")
        ratios.append(theirs / ours)
        print(f" {ratios[-1]:5.1f} times as fast")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.1f} times as fast")
    print("scan as records:", end="")
    measure([options.program], "records", data, options.runs)
    print()
    table = many_files(data, 100_000)
    for log in ["one commit", "a checkpoint"]:
        output = subprocess.check_output([options.program, "open", table, ""])
        seconds, _, peak = json.loads(output)
        print(f"opening 100,000 files in {log}: {seconds:.2f} s {peak} MiB")
        DeltaTable(table).create_checkpoint()


if sys.argv[1:2] == ["--peer"]:
    peer(*sys.argv[2:])
else:
    main()
