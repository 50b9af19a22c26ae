"""Draws speed-ups as SVG: a row for each group of programs, with a dot for each program on a logarithmic axis."""

import math
from html import escape
from statistics import geometric_mean

ROW, LEFT, PLOT, TOP = 26, 290, 480, 56
GAIN, LOSS, INK, GRID = "#1f6fb2", "#d9480f", "#222", "#ddd"


def label(x: float, y: float, words: str, anchor: str = "middle", weight: str = "normal") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-weight="{weight}" fill="{INK}">{escape(words)}</text>'


def strip_chart(title: str, groups: dict[str, list[float]]) -> str:
    everything = [gain for gains in groups.values() for gain in gains]
    low, high = min(1, *everything) / 1.3, max(everything) * 1.3

    def x_of(gain: float) -> float:
        return round(LEFT + PLOT * math.log(gain / low) / math.log(high / low), 1)

    width, height = LEFT + PLOT + 60, TOP + ROW * len(groups)
    marks = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        label(8, 18, title, "start", "bold"),
        label(width - 8, 18, "A dot is a program, and a bar is the geometric mean", "end"),
        label(width - 8, TOP - 16, "Mean", "end"),
    ]
    for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000):
        if low < tick < high:
            marks.append(f'<path d="M{x_of(tick)} {TOP - 11}V{height - 6}" stroke="{INK if tick == 1 else GRID}"/>')
            marks.append(label(x_of(tick), TOP - 16, str(tick)))
    for i, (group, gains) in enumerate(groups.items()):
        y, mean = TOP + ROW * i + 6, geometric_mean(gains)
        marks += [label(8, y + 4, group, "start"), label(width - 8, y + 4, f"{mean:.1f}", "end", "bold")]
        for gain in gains:
            colour = GAIN if gain >= 1 else LOSS
            marks.append(f'<circle cx="{x_of(gain)}" cy="{y}" r="4" fill="{colour}" fill-opacity="0.5"/>')
        marks.append(f'<path d="M{x_of(mean)} {y - 9}v18" stroke="{INK}" stroke-width="3"/>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif"'
    return "\n".join([f'{opening} font-size="12">', *marks, "</svg>\n"])
