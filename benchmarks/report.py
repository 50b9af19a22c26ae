"""Makes the tables and the chart of docs/performance.md from the --json files of compare.py."""

import argparse
import json
import math
import statistics
from pathlib import Path
from typing import NamedTuple

ROW, LEFT, DECADE, TOP = 15, 170, 165, 50
TICKS = (1, 3, 10, 30, 100, 300, 1000)
STOCK, TUNED, INK = "#1f6fb2", "#d9730d", "#333"


class Row(NamedTuple):
    """Medians over the runs."""

    name: str
    group: str
    run_seconds: float
    run_gain: float
    compile_seconds: float
    compile_gain: float
    tuned_gain: float | None


def read_rows(runs: list[Path], tuned: Path) -> list[Row]:
    stock = [json.loads(path.read_text())["rows"] for path in runs]
    against_tuned = json.loads(tuned.read_text())["rows"]

    def medians(name: str, phase: str) -> tuple[float, float]:
        pairs = [run[name][phase] for run in stock]
        return statistics.median(ours for ours, _ in pairs), statistics.median(peer / ours for ours, peer in pairs)

    def tuned_gain(name: str) -> float | None:
        return against_tuned[name]["run"][1] / against_tuned[name]["run"][0] if name in against_tuned else None

    return [
        Row(name, row["group"], *medians(name, "run"), *medians(name, "compile"), tuned_gain(name))
        for name, row in stock[0].items()
    ]


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def print_tables(rows: list[Row]) -> None:
    print("| Group | Run | Slowest run | Run, against tuned XLA | Compile |\n|---|--:|--:|--:|--:|")
    for group in [*dict.fromkeys(row.group for row in rows), "all"]:
        members = [row for row in rows if group in (row.group, "all")]
        runs, tuned = [row.run_gain for row in members], [row.tuned_gain for row in members if row.tuned_gain]
        cells = statistics.geometric_mean(runs), min(runs), statistics.geometric_mean(tuned) if tuned else None
        compiling = statistics.geometric_mean(row.compile_gain for row in members)
        print(f"| {group} ({len(members)}) | {' | '.join(map(figure, (*cells, compiling)))} |")
    print("\n| Workload | Run, ms | Speed-up | Against tuned | Compile, ms | Speed-up |\n|---|--:|--:|--:|--:|--:|")
    for row in rows:
        cells = 1e3 * row.run_seconds, row.run_gain, row.tuned_gain, 1e3 * row.compile_seconds, row.compile_gain
        print(f"| `{row.name}` | {' | '.join(map(figure, cells))} |")


def chart(rows: list[Row]) -> str:
    def x_of(gain: float) -> float:
        return round(LEFT + DECADE * math.log10(gain / 0.5), 1)

    def label(x: float, y: float, words: object, anchor: str = "middle", colour: str = INK) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    width, height = x_of(2000), TOP + ROW * (len(rows) + 1)
    marks = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        label(LEFT, 16, "Times faster in running than stock XLA", "start", STOCK),
        label(LEFT + 260, 16, "and than tuned XLA", "start", TUNED),
    ]
    for tick in TICKS:
        stroke = INK if tick == 1 else "#ddd"
        marks += [f'<path d="M{x_of(tick)} {TOP - 8}V{height}" stroke="{stroke}"/>', label(x_of(tick), TOP - 13, tick)]
    for i, row in enumerate(sorted(rows, key=lambda row: -row.run_gain)):
        y = TOP + ROW * i + 4
        marks.append(label(LEFT - 6, y + 4, row.name, "end"))
        marks.append(f'<path d="M{x_of(1)} {y}H{x_of(row.run_gain)}" stroke="{STOCK}" stroke-width="9"/>')
        if row.tuned_gain:
            marks.append(f'<circle cx="{x_of(row.tuned_gain)}" cy="{y}" r="4" fill="{TUNED}" stroke="white"/>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif"'
    return "\n".join([f'{opening} font-size="11">', *marks, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="against stock XLA")
    parser.add_argument("--tuned", required=True, type=Path, help="from a run with --tuned")
    options = parser.parse_args()
    rows = read_rows(options.runs, options.tuned)
    print_tables(rows)
    (Path(__file__).resolve().parent.parent / "docs/performance.svg").write_text(chart(rows))


if __name__ == "__main__":
    main()
