"""The graph workloads on NetworKit."""

from pathlib import Path

import networkit as nk
import numpy as np
import pyarrow as pa
from contract import THREADS, Digest, serve
from pyarrow import csv

nk.setNumberOfThreads(THREADS)
pa.set_cpu_count(THREADS)


def load(data: Path, directed: bool) -> nk.Graph:
    """Read with pyarrow, since NetworKit's own reader drops repeated edges."""
    types = {"source": pa.uint64(), "target": pa.uint64()}
    options = (
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(delimiter=" "),
        csv.ConvertOptions(column_types=types),
    )
    parts = sorted(data.glob("part-*"))
    edges = pa.concat_tables(csv.read_csv(part, *options) for part in parts)
    sources, targets = (column.to_numpy() for column in edges.columns)
    graph = nk.Graph(int(max(sources.max(), targets.max())) + 1, directed=directed)
    graph.addEdges((sources, targets))
    return graph


def digest(vertices: np.ndarray, numbers: np.ndarray) -> Digest:
    weighted = ((numbers + 1) * (vertices % 100)).sum()
    return len(vertices), int(numbers.sum()), int(weighted)


def pagerank(data: Path, _out: Path) -> Digest:
    algorithm = nk.centrality.PageRank(load(data, directed=True), damp=0.85, tol=0)
    algorithm.maxIterations = 10
    ranks = np.array(algorithm.run().scores())
    ranks *= len(ranks)
    weighted = (ranks * (np.arange(len(ranks)) % 100)).sum()
    return len(ranks), f"{ranks.max():.6f}", f"{weighted:.6f}"


def components(data: Path, _out: Path) -> Digest:
    # It needs a name: this algorithm does not keep its graph alive.
    graph = load(data, directed=False)
    algorithm = nk.components.ConnectedComponents(graph)
    labels = np.array(algorithm.run().getPartition().getVector())
    _, least, component = np.unique(labels, return_index=True, return_inverse=True)
    return digest(np.arange(len(labels)), least[component])


def bfs(data: Path, _out: Path) -> Digest:
    algorithm = nk.distance.BFS(load(data, directed=True), 0, storePaths=False)
    hops = np.array(algorithm.run().getDistances())
    reached = np.flatnonzero(hops < len(hops))
    return digest(reached, hops[reached].astype(np.int64))


if __name__ == "__main__":
    serve(pagerank, components, bfs)
