#!/usr/bin/env python3
"""Times owl and, if given, PRPLL on one card, checks that their residues agree, and prints a table.

    scripts/compare.py [--prpll PATH] [--plot FILE.svg] [--only TEXT]

Each program runs a PRP test in a scratch folder. owl gets no tuning flags; its time is that of
-bench, with every Gerbicz multiplication and its share of the checks. PRPLL gets the settings that
were fastest on an H100, and its time is the lowest interval of its log. Exit 1 if residues differ.
"""

import argparse
import math
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PRPLL_OPTIONS = "INPLACE=1,LOADS=44000,STORES=2,TABMUL_CHAIN=1,ZEROHACK_H=0,MULTI_Q=1,L1CUDA=3"
# Later options replace earlier ones.
INTEGER_OPTIONS = ",LOADS=44014,STORES=11,MODM31=2,ZEROHACK_W=0,ZEROHACK_H=1,L1CUDA=0"
# PRPLL's workers cannot share an exponent.
SECOND_EXPONENT = 136279879


@dataclass(frozen=True)
class Case:
    exponent: int
    iterations: int
    prpll_fft: str
    prpll_options: str = ""
    integers: bool = False
    workers: int = 1

    @property
    def name(self) -> str:
        return f"{self.exponent:,}" + (", integers" if self.integers else "") + (", two workers" if self.workers > 1 else "")


CASES = [
    Case(2976221, 60000, "256:2:256"),
    Case(20996011, 40000, "256:9:256:101"),
    Case(35000011, 30000, "256:15:256:202"),
    Case(57885161, 30000, "512:6:512:202"),
    Case(77232917, 20000, "512:16:256:211"),
    Case(136279841, 30000, "512:15:512:202", ",WMUL=4"),
    Case(332192831, 6000, "1K:9:1K:101"),
    Case(136279841, 12000, "512:15:512:202", ",WMUL=4", workers=2),
    Case(77232917, 12000, "1:512:4:512:202", INTEGER_OPTIONS, integers=True),
    Case(136279841, 12000, "1:512:8:512:202", INTEGER_OPTIONS, integers=True),
]


@dataclass(frozen=True)
class Timing:
    microseconds: float
    res64: str


def output_of(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def time_owl(program: Path, device: str, case: Case, folder: Path) -> tuple[Timing, str]:
    """The timing, and the size of the transform."""
    flags = f"-device {device} -bench {case.exponent} -iters {case.iterations} -workers {case.workers}"
    text = output_of([str(program), *flags.split(), *(["-arith", "ntt"] if case.integers else [])], folder)
    found = re.search(r": ([\d.]+) us per squaring.* res64 (\w+) .*\((\S+)", text)
    if not found:
        sys.exit(f"owl gave no time for {case.name}:\n{text}")
    return Timing(float(found[1]), found[2]), found[3]


def time_prpll(program: Path, device: str, case: Case, folder: Path) -> Timing:
    exponents = [case.exponent, SECOND_EXPONENT][: case.workers]
    for worker, exponent in enumerate(exponents):
        (folder / f"worktodo-{worker}.txt").write_text(f"PRP=N/A,1,2,{exponent},-1\n")
    interval = 2000 if case.iterations < 20000 else 10000
    flags = f"-device {device} -workers {case.workers} -iters {case.iterations} -log {interval} -proof 1"
    text = output_of([str(program), *flags.split(), "-fft", case.prpll_fft, "-use", PRPLL_OPTIONS + case.prpll_options], folder)
    lines = re.findall(rf" {case.exponent} +(?:OK)? +(\d+) ([0-9a-f]{{16}}) +([\d.]+)", text)
    residues = {int(iteration): res64 for iteration, res64, _ in lines}
    if case.iterations not in residues:
        sys.exit(f"PRPLL gave no residue for {case.name}:\n{text}")
    # In the first and the last interval one worker may have the card to itself.
    intervals = lines[2:-2] if case.workers > 1 else lines
    return Timing(min(float(time) for _, _, time in intervals) / case.workers, residues[case.iterations])


def plot(series: dict[str, list[tuple[int, float]]]) -> str:
    """Time against exponent as SVG, both axes logarithmic."""

    def x(exponent: float) -> float:
        return round(70 + 230 * math.log10(exponent / 2e6), 1)

    def y(microseconds: float) -> float:
        return round(330 - 150 * math.log10(microseconds / 8), 1)

    def text(left: float, top: float, words: str, anchor: str = "middle", colour: str = "black") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = ['<rect width="640" height="380" fill="white"/>', text(345, 370, "exponent"), text(10, 18, "microseconds per squaring", "start")]
    for millions in (3, 10, 30, 100, 300):
        parts += [f'<path d="M{x(millions * 1e6)} 30V330" stroke="#ddd"/>', text(x(millions * 1e6), 348, f"{millions}M")]
    for time in (10, 20, 50, 100, 200, 500):
        parts += [f'<path d="M70 {y(time)}H620" stroke="#ddd"/>', text(62, y(time) + 4, str(time), "end")]
    for row, ((name, points), colour) in enumerate(zip(series.items(), ("#0072b2", "#d55e00"))):
        places = [(x(exponent), y(time)) for exponent, time in points]
        parts.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b in places)}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3.5" fill="{colour}"/>' for a, b in places]
        parts.append(text(85, 72 - 18 * row, name, "start", colour))
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 380" font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--owl", type=Path, default=Path(__file__).parent.parent / "target/release/owl")
    parser.add_argument("--prpll", type=Path, help="a PRPLL binary")
    parser.add_argument("--device", default="0")
    parser.add_argument("--only", default="", help="the rows whose first column holds this text")
    parser.add_argument("--plot", type=Path, help="an SVG file for the rows in FP64 with one worker")
    arguments = parser.parse_args()

    print("| Exponent | Size | owl | PRPLL | Ratio | res64 |\n|---|---|---|---|---|---|")
    series: dict[str, list[tuple[int, float]]] = {}
    agree = True
    for case in (case for case in CASES if arguments.only in case.name):
        with tempfile.TemporaryDirectory() as folder:
            owl, size = time_owl(arguments.owl.resolve(), arguments.device, case, Path(folder))
            peer = time_prpll(arguments.prpll.resolve(), arguments.device, case, Path(folder)) if arguments.prpll else None
        against = f"{peer.microseconds:.1f} | {peer.microseconds / owl.microseconds:.2f}" if peer else " | "
        residue = f"`{owl.res64}` at {case.iterations:,}"
        if peer and peer.res64 != owl.res64:
            agree, residue = False, f"{residue}, but PRPLL has `{peer.res64}`"
        print(f"| {case.name} | {size} | {owl.microseconds:.1f} | {against} | {residue} |", flush=True)
        for name, timing in (("owl", owl), ("PRPLL", peer)):
            if timing and not case.integers and case.workers == 1:
                series.setdefault(name, []).append((case.exponent, timing.microseconds))
    if arguments.plot:
        arguments.plot.write_text(plot(series))
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
