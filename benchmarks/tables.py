"""The tables of docs/performance.md, made from what `compare.py --json` writes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

PEER_TITLES = {"xla": "XLA", "tuned": "tuned XLA", "torch": "PyTorch"}

# A title for each suite, or for each group of a suite that is shown in parts.
GROUP_TITLES = {
    "science": "BlackJAX, Brax and other scientific libraries",
    "networks": "Neural networks and their layers",
    "workloads/libraries": "Diffrax, NumPyro and Optax",
    "workloads/loops": "Loops over small arrays",
    "workloads/arrays": "Array code",
    "workloads/dense": "Dense linear algebra and small networks",
    "workloads/reported": "Cases that XLA's users reported as slow",
    "algorithms": "Textbook algorithms",
    "kernels": "Cores of programs that were slow on Rabbet",
    "shapes": "Single ops in awkward shapes and types",
}


@dataclass(frozen=True)
class Program:
    name: str
    group: str
    seconds: dict[str, dict[str, float]]  # By phase, and then by side.

    def gain(self, phase: str, peer: str = "xla") -> float:
        return self.seconds[phase][peer] / self.seconds[phase]["rabbet"]

    def run_gains(self) -> dict[str, float]:
        return {peer: self.gain("run", peer) for peer in PEER_TITLES if peer in self.seconds["run"]}


@dataclass(frozen=True)
class Suite:
    programs: list[Program]
    failures: dict[str, str]


Groups = dict[str, list[Program]]


def read_suite(text: str) -> Suite:
    results = json.loads(text)
    sides = ["rabbet", *results["peers"]]
    programs = [
        Program(name, row["group"], {phase: dict(zip(sides, row[phase], strict=True)) for phase in ("run", "compile")})
        for name, row in results["rows"].items()
    ]
    return Suite(programs, results["failed"])


def groups_of(suites: dict[str, Suite]) -> Groups:
    groups: Groups = {title: [] for title in GROUP_TITLES.values()}
    for name, suite in suites.items():
        for program in suite.programs:
            groups[GROUP_TITLES.get(name) or GROUP_TITLES[f"{name}/{program.group}"]].append(program)
    return groups


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def table(heading: Sequence[str], rows: Iterable[tuple[str, Sequence[float | None]]]) -> str:
    lines = [f"| {' | '.join(heading)} |", "|---" + "|--:" * (len(heading) - 1) + "|"]
    lines += [f"| {label} | {' | '.join(map(figure, values))} |" for label, values in rows]
    return "\n".join(lines) + "\n"


def of_programs(suite: Suite) -> str:
    peers = [f"Over {PEER_TITLES[peer]}" for peer in suite.programs[0].run_gains()]

    def cells(program: Program) -> list[float]:
        run, compile_ = (1e3 * program.seconds[phase]["rabbet"] for phase in ("run", "compile"))
        return [run, *program.run_gains().values(), compile_, program.gain("compile")]

    rows = [(f"`{program.name}`", cells(program)) for program in suite.programs]
    # Python ends some messages with a path in brackets, which means nothing on another machine.
    reasons = {name: why.splitlines()[0].partition(" (/")[0] for name, why in suite.failures.items()}
    failures = "".join(f"\n`{name}` did not run: `{reason}`\n" for name, reason in reasons.items())
    return table(["Program", "Run, ms", *peers, "Compile, ms", "Over XLA"], rows) + failures


def summary(groups: Groups) -> str:
    def cells(programs: list[Program]) -> list[float | None]:
        gains = [program.run_gains() for program in programs]
        means = [
            geometric_mean(gain[peer] for gain in gains) if all(peer in gain for gain in gains) else None
            for peer in PEER_TITLES
        ]
        return [*means, min(gain["xla"] for gain in gains), geometric_mean(each.gain("compile") for each in programs)]

    everything = [program for programs in groups.values() for program in programs]
    rows = [(f"{title} ({len(each)})", cells(each)) for title, each in (groups | {"All": everything}).items()]
    peers = [f"Run, over {title}" for title in PEER_TITLES.values()]
    return table(["Programs", *peers, "Worst run, over XLA", "Compile, over XLA"], rows)


def losses(groups: Groups) -> str:
    """The programs that run slower than on any peer, worst first, and then those that compile slower."""
    programs = [program for each in groups.values() for program in each]
    slower = [program for program in programs if min(program.run_gains().values()) < 1]
    slower.sort(key=lambda program: min(program.run_gains().values()))
    rows = [(f"`{program.name}`", [program.run_gains().get(peer) for peer in PEER_TITLES]) for program in slower]
    runs = table(["Runs slower", *(f"Over {title}" for title in PEER_TITLES.values())], rows)
    compiles = sorted((program.gain("compile"), program.name) for program in programs if program.gain("compile") < 1)
    return runs + "\n" + table(["Compiles slower", "Over XLA"], [(f"`{name}`", [gain]) for gain, name in compiles])
