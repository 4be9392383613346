"""Runs each job on rdd and on Daft in turn, checks the answers, and prints medians.

Start it with benchmarks/costly/run, which keeps both off the network.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

PEER = [sys.executable, "-B", str(Path(__file__).with_name("daft_peer.py"))]
CALLS_PER_CORE = 32
CORES = len(os.sched_getaffinity(0))


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    mebibytes: float
    printed: str


def texts(count: int, words: int) -> Iterator[list[str]]:
    """Documents whose words are as unevenly frequent as a language's."""
    random = np.random.default_rng(31)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(
        ["".join(random.choice(letters, 2 + n % 8)) for n in range(50_000)]
    )
    for _ in range(count):
        yield vocabulary[
            (len(vocabulary) ** random.random(words)).astype(int) - 1
        ].tolist()


def measure(command: list[str], variables: dict[str, str], work: Path) -> Run:
    # A child's peak memory starts at its parent's, so a small parent measures it.
    usage = work / "usage"
    timed = ["/usr/bin/time", "--output", str(usage), "--format", "%U %S %M", *command]
    start = time.perf_counter()
    done = subprocess.run(
        timed, env=os.environ | variables, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr}")
    if (last := done.stdout.rstrip().rpartition("\n")[2]).startswith("seconds "):
        seconds = float(last.split()[1])
    user, system, kibibytes = map(float, usage.read_text().split())
    return Run(seconds, user + system, kibibytes / 1024, done.stdout)


def compare(name: str, repeats: int, run: Callable[[str], Run]) -> None:
    runs = [(run("rdd"), run("daft")) for _ in range(repeats)]
    cells = []
    for of_engine in zip(*runs, strict=True):
        middle = statistics.median_low(run.seconds for run in of_engine)
        cells.append(next(run for run in of_engine if run.seconds == middle))
    figures = (
        f"{it.seconds:.2f} s, {it.cpu_seconds:.1f} CPU s, {it.mebibytes:.0f} MiB"
        for it in cells
    )
    ratio = cells[1].seconds / cells[0].seconds
    print(f"| {name} | {' | '.join(figures)} | {ratio:.1f} |", flush=True)


@contextmanager
def service(programs: Path, milliseconds: int) -> Iterator[str]:
    options = [
        "--milliseconds",
        str(milliseconds),
        "--capacity",
        "10000",
        "--fail-every",
        "0",
    ]
    command = [str(programs / "embedding_service"), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def embedding(arguments: argparse.Namespace, count: int, milliseconds: int) -> None:
    work, programs = arguments.work, arguments.programs
    documents, output = work / "documents.jsonl", work / "output"
    all_texts = [" ".join(words) for words in texts(count, 100)]
    lines = (
        json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(all_texts)
    )
    documents.write_text("".join(lines))

    def run(engine: str) -> Run:
        shutil.rmtree(output, ignore_errors=True)
        paths = [str(documents), str(output)]
        command = [*PEER, "embed", *paths, str(CALLS_PER_CORE * CORES)]
        if engine == "rdd":
            command = [
                str(programs / "embed_documents"),
                *paths,
                "--calls",
                str(CALLS_PER_CORE),
            ]
        variables = {
            "EMBEDDING_URL": url,
            "RDD_CHECKPOINT_DIR": str(output / "checkpoints"),
        }
        measured = measure(command, variables, work)
        vectors = pq.read_table(output / "vectors").sort_by("id")["vector"]
        if pc.list_element(vectors, 0).to_pylist() != [len(text) for text in all_texts]:
            sys.exit(f"{engine} has other vectors than the service gave")
        return measured

    with service(programs, milliseconds) as url:
        compare(
            f"embed {count:,} documents, {milliseconds} ms a call",
            arguments.repeats,
            run,
        )


def near_duplicates(arguments: argparse.Namespace, originals: int) -> None:
    folder = arguments.work / "files"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    copied = range(0, originals, 10)
    for n, words in enumerate(texts(originals, 1000)):
        (folder / f"{n}.txt").write_text(" ".join(words))
        if n in copied:
            words[::200] = ["changed"] * 5
            (folder / f"{n}-copy.txt").write_text(" ".join(words))

    def run(engine: str) -> Run:
        own = [str(arguments.programs / "near_duplicates")]
        command = own if engine == "rdd" else [*PEER, "duplicates"]
        measured = measure([*command, str(folder)], {}, arguments.work)
        if not measured.printed.startswith(f"{len(copied)} files nearly repeat"):
            sys.exit(
                f"{engine} did not find the {len(copied)} copies: {measured.printed}"
            )
        return measured

    compare(
        f"near duplicates in {originals + len(copied):,} files", arguments.repeats, run
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--work", type=Path, required=True, help="a folder for the data"
    )
    parser.add_argument(
        "--programs", type=Path, required=True, help="the built examples"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    parser.add_argument("--jobs", default="embed,wait,duplicates")
    arguments = parser.parse_args()

    print("| Job | rdd | Daft | Times as fast |\n|---|--:|--:|--:|")
    jobs = arguments.jobs.split(",")
    if "embed" in jobs:
        embedding(arguments, int(20_000 * arguments.scale), 0)
    if "wait" in jobs:
        embedding(arguments, int(5_000 * arguments.scale), 50)
    if "duplicates" in jobs:
        near_duplicates(arguments, int(20_000 * arguments.scale))


if __name__ == "__main__":
    main()
