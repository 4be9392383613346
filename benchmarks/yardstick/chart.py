"""Draw the medians of a `run.py --json` file as an SVG, one panel for each workload."""

import json
import statistics
import sys
from collections import defaultdict
from html import escape
from pathlib import Path

COLUMNS = 2
PANEL_WIDTH = 420
LABEL_WIDTH = 100
BAR_WIDTH = 250
ROW_HEIGHT = 18
TITLE_HEIGHT = 38
HIGHLIGHTED = "rdd"


def medians(path: Path) -> dict[str, dict[str, float]]:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in json.loads(path.read_text())["runs"]:
        samples[run["workload"]][run["engine"]].append(run["seconds"])
    return {
        workload: {name: statistics.median(times) for name, times in engines.items()}
        for workload, engines in samples.items()
    }


def panel(workload: str, seconds: dict[str, float], x: int, y: int) -> list[str]:
    title = escape(workload)
    parts = [f'<text x="{x + 10}" y="{y + 26}" font-weight="bold">{title}</text>']
    ranked = sorted(seconds.items(), key=lambda item: item[1])
    for row, (name, time) in enumerate(ranked):
        top, left = y + TITLE_HEIGHT + row * ROW_HEIGHT, x + LABEL_WIDTH
        width = max(BAR_WIDTH * time / ranked[-1][1], 1)
        colour = "#d9480f" if name == HIGHLIGHTED else "#adb5bd"
        bar = f'x="{left}" y="{top}" width="{width:.1f}" height="14"'
        label = f'x="{left - 6}" y="{top + 11}" text-anchor="end"'
        parts += [
            f"<text {label}>{escape(name)}</text>",
            f'<rect {bar} fill="{colour}"/>',
            f'<text x="{left + width + 6:.1f}" y="{top + 11}">{time:.2f} s</text>',
        ]
    return parts


def main() -> None:
    workloads = list(medians(Path(sys.argv[1])).items())
    parts: list[str] = []
    height = 0
    for first in range(0, len(workloads), COLUMNS):
        row = workloads[first : first + COLUMNS]
        for column, (workload, seconds) in enumerate(row):
            parts += panel(workload, seconds, column * PANEL_WIDTH, height)
        height += TITLE_HEIGHT + ROW_HEIGHT * max(len(seconds) for _, seconds in row)
    size = f'width="{COLUMNS * PANEL_WIDTH}" height="{height + 10}"'
    font = 'font-family="sans-serif" font-size="12"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>')
    print('<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
