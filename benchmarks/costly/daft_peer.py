"""The examples embed_documents and near_duplicates, as a user of Daft would write them.

python daft_peer.py embed DOCUMENTS OUTPUT CALLS
python daft_peer.py duplicates FOLDER

Each prints `seconds S` last: its time without starting Python and importing Daft.
"""

import asyncio
import os
import sys
import time
from collections import defaultdict

import aiohttp
import daft
from daft import DataType, col
from daft import functions as f

BANDS, ROWS, THRESHOLD = 32, 4, 0.8


def embed(documents: str, output: str, calls: int) -> None:
    @daft.cls(max_concurrency=calls)
    class Service:
        def __init__(self) -> None:
            self.url = os.environ["EMBEDDING_URL"]
            self.session: aiohttp.ClientSession | None = None

        @daft.method(return_dtype=DataType.list(DataType.float32()))
        async def embed(self, text: str) -> list[float]:
            if self.session is None:
                self.session = aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(limit=0)
                )
            for attempt in range(10):
                async with self.session.post(self.url, json={"input": text}) as answer:
                    if answer.status == 200:
                        return (await answer.json(content_type=None))["embedding"]
                await asyncio.sleep(0.02 * 2**attempt)
            raise RuntimeError(f"the service answers {answer.status}")

    vectors = daft.read_json(documents).select(
        "id", vector=Service().embed(col("text"))
    )
    vectors.write_parquet(f"{output}/vectors")


def duplicates(folder: str) -> None:
    text = f.download(col("path")).cast(DataType.string())
    words = f.normalize(text, remove_punct=True, lowercase=True, white_space=True)
    signature = f.minhash(
        words, num_hashes=BANDS * ROWS, ngram_size=3, hash_function="xxhash"
    )
    signatures = (
        daft.from_glob_path(f"{folder}/*").select("path", signature=signature).collect()
    )

    # Each band has hash functions of its own, so it needs no number.
    bands = signatures.select("path", band=f.chunk(col("signature"), ROWS)).explode(
        "band"
    )
    bands = bands.select("path", band=f.hash(col("band"))).collect()
    firsts = bands.groupby("band").agg(col("path").min().alias("first"))
    pairs = bands.join(firsts, on="band").where(col("path") != col("first"))
    pairs = pairs.select("path", "first").distinct().join(signatures, on="path")
    pairs = pairs.join(
        signatures.select(first=col("path"), other=col("signature")), on="first"
    )

    @daft.func.batch(return_dtype=DataType.bool())
    def is_near(a: daft.Series, b: daft.Series) -> list[bool]:
        left, right = (
            s.to_arrow().flatten().to_numpy().reshape(-1, BANDS * ROWS) for s in (a, b)
        )
        return ((left == right).mean(axis=1) >= THRESHOLD).tolist()

    links = (
        pairs.where(is_near(col("signature"), col("other")))
        .select("path", "first")
        .to_pydict()
    )
    print(f"{count_repeats(links['path'], links['first'])} files nearly repeat another")


def count_repeats(files: list[str], others: list[str]) -> int:
    """The linked files that are not the first of their component. This needs no
    rounds of joins, which favours Daft."""
    neighbours = defaultdict(list)
    for a, b in zip(files, others, strict=True):
        neighbours[a].append(b)
        neighbours[b].append(a)
    repeats = len(neighbours)
    while neighbours:
        repeats -= 1
        pending = neighbours.popitem()[1]
        while pending:
            pending += neighbours.pop(pending.pop(), [])
    return repeats


if __name__ == "__main__":
    start = time.perf_counter()
    if sys.argv[1] == "embed":
        embed(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        duplicates(sys.argv[2])
    print(f"seconds {time.perf_counter() - start}")
