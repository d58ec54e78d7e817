"""Draws the first table of docs/operate/performance.md as an SVG: python3 tests/bench/chart.py <PAGE >CHART."""

import math
import re
import sys
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 860, 390, 800, 58, 24
LOWEST, HIGHEST = 0.25, 512.0
MET, MISSED, INK, GRID = "#1a7f64", "#c2570c", "#1f2328", "#d8dee4"


@dataclass
class Measure:
    name: str
    median: float
    low: float
    high: float
    goal: float


def read_measures(page: str) -> list[Measure]:
    """The table's columns are the measure, the peer, the ratio as `median (low to high)` or alone, and the goal."""
    table = next(block for block in page.split("\n\n") if block.startswith("|"))
    measures = []
    for line in table.splitlines()[2:]:
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        ratios = [float(number) for number in re.findall(r"[\d.]+", cells[-2])]
        name = f"{cells[0]} ({cells[1]})".replace("`", "")
        measures.append(Measure(name, ratios[0], min(ratios), max(ratios), float(cells[-1])))
    return measures


def x_of(ratio: float) -> int:
    return round(LEFT + (RIGHT - LEFT) * math.log(ratio / LOWEST, HIGHEST / LOWEST))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x1: int, y1: int, x2: int, y2: int, colour: str, width: int) -> str:
    return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}" stroke-width="{width}"/>'


def draw(measures: list[Measure]) -> str:
    bottom = TOP + ROW * len(measures)
    title = "Times better than the peer. Dot: median. Bar: range. Tick: goal. A hollow dot misses its goal."
    font = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 8}" {font}>',
        '<rect width="100%" height="100%" fill="white"/>',
        text(WIDTH // 2, 20, title, "middle"),
    ]
    for ratio in (0.25, 1, 4, 16, 64, 256):
        parts.append(line(x_of(ratio), TOP - 6, x_of(ratio), bottom, "#8c959f" if ratio == 1 else GRID, 1))
        parts.append(text(x_of(ratio), TOP - 12, f"{ratio:g}", "middle"))
    for index, measure in enumerate(measures):
        y = TOP + ROW * index + ROW // 2
        met = measure.median >= measure.goal
        colour = MET if met else MISSED
        fill = colour if met else "white"
        parts += [
            text(LEFT - 12, y + 4, measure.name, "end"),
            line(x_of(measure.goal), y - 8, x_of(measure.goal), y + 8, INK, 2),
            line(x_of(measure.low), y, x_of(measure.high), y, colour, 3),
            f'<circle cx="{x_of(measure.median)}" cy="{y}" r="5" stroke="{colour}" stroke-width="2" fill="{fill}"/>',
            text(WIDTH - 12, y + 4, f"{measure.median:g}", "end"),
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(draw(read_measures(sys.stdin.read())))
