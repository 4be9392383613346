"""The graph workloads on NetworKit."""

from pathlib import Path

import networkit as nk
import numpy as np
import pyarrow as pa
from contract import THREADS, Digest, serve
from pyarrow import csv

nk.setNumberOfThreads(THREADS)
pa.set_cpu_count(THREADS)


def load(data: Path, directed: bool, weighted: bool = False) -> nk.Graph:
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
    vertices = int(max(sources.max(), targets.max())) + 1
    graph = nk.Graph(vertices, weighted=weighted, directed=directed)
    if weighted:
        graph.addEdges((1.0 + (sources + targets) % 9, (sources, targets)))
    else:
        graph.addEdges((sources, targets))
    return graph


def digest(vertices: np.ndarray, numbers: np.ndarray) -> Digest:
    weighted = ((numbers + 1) * (vertices % 100)).sum()
    return len(vertices), int(numbers.sum()), int(weighted)


def float_digest(scores: np.ndarray) -> Digest:
    weighted = (scores * (np.arange(len(scores)) % 100)).sum()
    return len(scores), f"{scores.max():.6f}", f"{weighted:.6f}"


def pagerank(data: Path, _out: Path) -> Digest:
    algorithm = nk.centrality.PageRank(load(data, directed=True), damp=0.85, tol=0)
    algorithm.maxIterations = 10
    ranks = np.array(algorithm.run().scores())
    return float_digest(ranks * len(ranks))


def least_members(algorithm: nk.components.ComponentDecomposition) -> Digest:
    labels = np.array(algorithm.run().getPartition().getVector())
    _, least, component = np.unique(labels, return_index=True, return_inverse=True)
    return digest(np.arange(len(labels)), least[component])


def components(data: Path, _out: Path) -> Digest:
    # It needs a name: this algorithm does not keep its graph alive.
    graph = load(data, directed=False)
    return least_members(nk.components.ConnectedComponents(graph))


def strong(data: Path, _out: Path) -> Digest:
    graph = load(data, directed=True)
    return least_members(nk.components.StronglyConnectedComponents(graph))


def distances(algorithm: nk.distance.SSSP) -> Digest:
    lengths = np.array(algorithm.run().getDistances())
    reached = np.flatnonzero(lengths < np.finfo(np.float64).max)
    return digest(reached, lengths[reached].astype(np.int64))


def bfs(data: Path, _out: Path) -> Digest:
    return distances(nk.distance.BFS(load(data, directed=True), 0, storePaths=False))


def paths(data: Path, _out: Path) -> Digest:
    graph = load(data, directed=True, weighted=True)
    return distances(nk.distance.Dijkstra(graph, 0, storePaths=False))


def coefficients(graph: nk.Graph) -> np.ndarray:
    """It takes the loops and the repeated edges out of the graph."""
    graph.removeSelfLoops()
    graph.removeMultiEdges()
    algorithm = nk.centrality.LocalClusteringCoefficient(graph, turbo=True)
    return np.array(algorithm.run().scores())


def triangles(data: Path, _out: Path) -> Digest:
    graph = load(data, directed=False)
    shares = coefficients(graph)
    degrees = np.array(nk.centrality.DegreeCentrality(graph).run().scores())
    counts = np.rint(shares * degrees * (degrees - 1) / 2).astype(np.int64)
    return digest(np.arange(len(counts)), counts)


def clustering(data: Path, _out: Path) -> Digest:
    return float_digest(coefficients(load(data, directed=False)))


if __name__ == "__main__":
    serve(pagerank, components, bfs, paths, triangles, clustering, strong)
