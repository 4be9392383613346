"""Write networkx.json: a seeded random graph, and what NetworkX says of it."""

import json
import random
from collections.abc import Iterable
from pathlib import Path

import networkx as nx

graph = nx.gnm_random_graph(60, 130, seed=18, directed=True)
weights = random.Random(18)
for _, _, data in graph.edges(data=True):
    data["length"] = weights.randrange(40) / 4
undirected = graph.to_undirected()


def least(components: Iterable[set[int]]) -> dict[int, int]:
    return {vertex: min(members) for members in components for vertex in members}


results = {
    "hops": nx.single_source_shortest_path_length(graph, 0),
    "distances": nx.single_source_dijkstra_path_length(graph, 0, weight="length"),
    "components": least(nx.weakly_connected_components(graph)),
    "strong_components": least(nx.strongly_connected_components(graph)),
    "ranks": nx.pagerank(graph, alpha=0.85, tol=1e-16, max_iter=1000),
    "triangles": nx.triangles(undirected),
    "undirected_clustering": nx.clustering(undirected),
}
recording = {
    "networkx": nx.__version__,
    "edges": list(graph.edges(data="length")),
    **{name: [by.get(vertex) for vertex in graph] for name, by in results.items()},
}
lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recording.items())
Path(__file__).with_name("networkx.json").write_text("{" + ",\n".join(lines) + "}\n")
