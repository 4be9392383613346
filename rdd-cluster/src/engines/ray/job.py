"""The Ray job of one rdd context: a task for each executor, while the driver lives.

Ray unpacks this file as the package `rdd_job`, next to its settings and secret.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import ray

FOLDER = Path(__file__).parent
SETTINGS = json.loads((FOLDER / "settings.json").read_text(encoding="utf-8"))
VARIABLES: dict[str, str] = dict(SETTINGS["variables"])

# An executor that exits within START_SECONDS, this often in a row, cannot start.
MAX_FAILED_STARTS = 3
START_SECONDS = 10
PAUSE_SECONDS = 0.5
# How long executors have to remove their files once the driver is gone.
EXIT_SECONDS = 5
CONNECT_SECONDS = 5
PR_SET_PDEATHSIG = 1


class ExecutorLost(Exception):
    """Asks Ray to run the task again, on any node."""


def main() -> None:
    """The job's entrypoint. When it returns, Ray ends the tasks that are left."""
    problem = dial_driver()
    if problem is not None:
        sys.exit(
            f"rdd: the driver at {VARIABLES['RDD_JOIN']} cannot be reached from "
            f"{socket.gethostname()}: {problem}; "
            "set RDD_DRIVER_ADDRESS to an address that Ray's nodes can reach"
        )
    ray.init()
    task = ray.remote(
        num_cpus=SETTINGS["cores"],
        memory=SETTINGS["memory"] or 0,
        scheduling_strategy="SPREAD",
        max_retries=-1,
        retry_exceptions=[ExecutorLost],
    )(run_executor)
    tasks = [task.remote() for _ in range(SETTINGS["executors"])]

    patience = float(VARIABLES["RDD_EXECUTOR_WAIT"]) + CONNECT_SECONDS
    last_contact = time.monotonic()
    while time.monotonic() - last_contact < patience:
        ended, running = ray.wait(tasks, num_returns=len(tasks), timeout=1)
        problem = dial_driver()
        if isinstance(problem, ConnectionRefusedError):
            break
        if not running:
            ray.get(ended)
            sys.exit("rdd: no executor could start")
        if problem is None:
            last_contact = time.monotonic()
    ray.wait(tasks, num_returns=len(tasks), timeout=EXIT_SECONDS)


def dial_driver() -> OSError | None:
    """Returns what keeps us from the driver's port. A refusal means that it is gone."""
    host, _, port = VARIABLES["RDD_JOIN"].rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except OSError as error:
        return error
    return None


def run_executor() -> None:
    """One task. It returns if the driver is gone or the executor cannot start."""
    # Ray up to 2.52 unpacks it without its mode.
    Path("executor").chmod(0o755)
    for _ in range(MAX_FAILED_STARTS):
        start = time.monotonic()
        code = subprocess.call(
            [b"./executor", *map(bytes, SETTINGS["arguments"])],
            env=environment(),
            stdin=subprocess.DEVNULL,
            preexec_fn=end_with_worker,
        )
        time.sleep(PAUSE_SECONDS)
        if isinstance(dial_driver(), ConnectionRefusedError):
            return
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        print(
            f"rdd: an executor on {socket.gethostname()} ended with {cause}", flush=True
        )
        if code < 0 or time.monotonic() - start > START_SECONDS:
            raise ExecutorLost(cause)


def environment() -> dict[str, str]:
    """The executor's variables. The default budget is half its share of the node."""
    here = ray.get_runtime_context().get_node_id()
    node = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    share = int(node.get("memory", 0) * SETTINGS["cores"] / node["CPU"] / 2)
    return {
        # With Ray's token, a program that a closure starts could fetch the secret.
        **{k: v for k, v in os.environ.items() if not k.startswith("RAY_AUTH_TOKEN")},
        "RDD_EXECUTOR_CORES": str(SETTINGS["cores"]),
        "RDD_EXECUTOR_MEMORY": str(share or ""),
        "RDD_SECRET": "",
        "RDD_SECRET_FILE": str(FOLDER / "secret"),
        **VARIABLES,
    }


def end_with_worker() -> None:
    """Or a killed worker's executor would run on next to its replacement."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
