"""The peers: which workloads each one runs, and how it is built and started."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from layout import (
    ALL_WORKLOADS,
    CLASSICS,
    DAILY,
    EVERYDAY,
    FIRST_TRY,
    GRAPH_WORKLOADS,
    TPCH,
    UNEVEN,
    VARIED,
    program_and_job,
)

SOURCES = Path(__file__).resolve().parent / "peers"
WORKSPACE = Path(__file__).resolve().parents[2]
PROGRAM = "{program}"
"""In a command, this engine's program for the workload."""
RELATIONAL = ("wordcount", "sort", "aggregate", "group", "join")


@dataclass(frozen=True)
class Engine:
    name: str
    command: list[str]
    workloads: tuple[str, ...] = ALL_WORKLOADS

    def command_for(self, workload: str, build: Path) -> list[str]:
        """Return the command up to its folders, and build `PROGRAM` if it has that."""
        if PROGRAM not in self.command:
            return [*self.command, workload]
        program, job = program_and_job(workload)
        [path] = build_own(program, "mimalloc", build)
        return [*(path if word == PROGRAM else word for word in self.command), job]


@dataclass(frozen=True)
class Peer:
    workloads: tuple[str, ...]
    build: Callable[[Path], list[str]]
    """Builds the peer under the given folder, if need be, and returns its command."""


def build_spark(main: str, build: Path) -> list[str]:
    pyspark = importlib.util.find_spec("pyspark")
    if pyspark is None or pyspark.origin is None:
        raise FileNotFoundError("the spark peer needs pyspark: see requirements.txt")
    jars = Path(pyspark.origin).parent / "jars"
    sources = sorted((SOURCES / "spark").glob("*.scala"))
    jar_names = " ".join(sorted(jar.name for jar in jars.iterdir()))
    code = b"".join(source.read_bytes() for source in sources)
    fingerprint = hashlib.sha256(code + jar_names.encode()).hexdigest()
    classes = build / f"spark-{fingerprint[:16]}"
    if not classes.exists():
        print("compiling the peers on Spark", file=sys.stderr)
        staging = build / "spark.partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        scalac = ["java", "-cp", str(jars / "*"), "scala.tools.nsc.Main", "-usejavacp"]
        options = ["-deprecation", "-d", str(staging)]
        subprocess.run([*scalac, *options, *map(str, sources)], check=True)
        staging.rename(classes)
    jvm_options = SOURCES / "spark" / "jvm.options"
    classpath = os.pathsep.join([str(classes), str(jars / "*")])
    return ["java", f"@{jvm_options}", "-cp", classpath, main]


def build_rust(binary: str, build: Path) -> list[str]:
    target = build / "rust"
    cargo = ["cargo", "build", "--release", "--locked", "--workspace", "--bin", binary]
    subprocess.run(
        [*cargo, "--target-dir", str(target)], cwd=SOURCES / "rust", check=True
    )
    return [str(target / "release" / binary)]


@cache
def build_own(binary: str, features: str, build: Path) -> list[str]:
    """Build one of this engine's programs with Cargo's defaults, as a user would."""
    target = build / "portable"
    cargo = ["cargo", "build", "--release", "--locked", "-p", "rdd-benchmarks"]
    options = ["--bin", binary, "--target-dir", str(target), "--features", features]
    environment = os.environ | {"RUSTFLAGS": ""}
    subprocess.run([*cargo, *options], cwd=WORKSPACE, env=environment, check=True)
    # A build with other features would replace the file in its folder.
    copy = build / f"{binary}-{features or 'system'}"
    copy.unlink(missing_ok=True)
    return [str(shutil.copy(target / "release" / binary, copy))]


build_tuned = partial(build_own, "yardstick", "mimalloc")


def python_script(name: str, _build: Path) -> list[str]:
    return [sys.executable, "-B", str(SOURCES / "python" / name)]


PEERS = {
    "spark-first-try": Peer(CLASSICS, partial(build_spark, "SparkFirstTry")),
    "spark-sql": Peer(DAILY, partial(build_spark, "SparkDaily")),
    "spark-uneven": Peer(UNEVEN, partial(build_spark, "SparkUneven")),
    "spark": Peer((*CLASSICS, "tasks"), partial(build_spark, "SparkPeer")),
    "renoir": Peer(
        ("wordcount", "aggregate", "group", "join", "pagerank", "kmeans"),
        partial(build_rust, "yardstick-renoir"),
    ),
    "duckdb": Peer(
        RELATIONAL + TPCH + EVERYDAY + VARIED, partial(python_script, "duckdb_peer.py")
    ),
    "polars": Peer(RELATIONAL, partial(python_script, "polars_peer.py")),
    "handwritten": Peer(CLASSICS, partial(build_rust, "yardstick-handwritten")),
    "rdd-tuned": Peer(CLASSICS, build_tuned),
    "rdd-system": Peer(FIRST_TRY, partial(build_own, "first_try", "")),
}
GRAPH_PEERS = {
    "graphx": Peer(GRAPH_WORKLOADS, partial(build_spark, "GraphXPeer")),
    "networkit": Peer(
        tuple(name for name in GRAPH_WORKLOADS if not name.endswith("labels")),
        partial(python_script, "networkit_peer.py"),
    ),
    "rdd-joins": Peer(("pagerank",), build_tuned),
}
ALL_PEERS = PEERS | GRAPH_PEERS


def build_peer(name: str, build: Path) -> Engine:
    peer = ALL_PEERS[name]
    return Engine(name, peer.build(build), peer.workloads)
