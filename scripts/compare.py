#!/usr/bin/env python3
"""Times owl and, if given, PRPLL on one card, checks that their residues agree, and prints a table.

    scripts/compare.py [--prpll PATH] [--plot FILE.svg] [--only PATTERN] [--warm]
    scripts/compare.py --factoring [--mfaktc PATH] [--only PATTERN]

Each program runs a PRP test in a scratch folder. owl is not tuned, and takes another card's plans
through OWL_PLAN_FOR; its time is that of -bench, with every Gerbicz multiplication and its share
of the checks. PRPLL gets the settings that were fastest on an H100, or each of several shapes
where those are not known. Its time is the lowest interval of its logs. Exit 1 if residues differ
or are missing.

With --factoring it times trial factoring instead. Each program begins a real level, and its speed is
the median of those in its log. mfaktc gets the settings that were fastest on an H100.
"""

import argparse
import functools
import itertools
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

PRPLL_OPTIONS = "INPLACE=1,LOADS=44000,STORES=2,TABMUL_CHAIN=1,ZEROHACK_H=0,MULTI_Q=1,L1CUDA=3"
# Later options replace earlier ones.
INTEGER_OPTIONS = ",LOADS=44014,STORES=11,MODM31=2,ZEROHACK_W=0,ZEROHACK_H=1,L1CUDA=0"


@dataclass(frozen=True)
class Peer:
    """What PRPLL runs at one exponent."""

    exponent: int
    iterations: int
    shapes: str  # the values of its -fft, between blanks
    options: str = ""


@dataclass(frozen=True)
class Case:
    arithmetic: str
    card: str  # the value of OWL_PLAN_FOR; empty for the card's own plans
    peer: Peer

    @property
    def name(self) -> str:
        return f"{self.arithmetic} | {self.card or 'own'} | {self.peer.exponent:,}"


FP64 = [
    Peer(2976221, 60000, "256:2:256"),
    Peer(20996011, 30000, "256:9:256:101"),
    Peer(57885161, 18000, "512:6:512:202"),
    Peer(77232917, 12000, "512:16:256:211"),
    Peer(136279841, 12000, "51:512:8:512:202", INTEGER_OPTIONS),
    Peer(150000029, 6000, "512:16:512:202 512:16:512:101 1K:8:512:202 1K:8:512:101 1K:16:256:101"),
    Peer(332192831, 6000, "1K:9:1K:101"),
]
# The fastest of PRPLL's four transforms without FP64, which the first number names. Today's work comes first.
NTT = [
    Peer(exponent, 6000, shapes, INTEGER_OPTIONS)
    for exponent, shapes in [
        (81000001, "1:512:4:512:202"),
        (147000011, "1:512:8:512:202"),
        (20996011, "1:512:2:256:202 1:256:2:512:202"),
        (65000011, "2:512:4:512:202"),
        (77232917, "1:512:4:512:202"),
        (90000049, "4:512:4:512:202"),
        (100000007, "3:512:8:512:202"),
        (125000003, "2:512:8:512:202"),
        (136279841, "1:512:8:512:202"),
        (150000029, "1:512:8:512:202"),
        (180000017, "4:512:8:512:202"),
        (332192831, "4:512:16:512:202"),
    ]
]
CASES = [
    *(Case("ntt", "ada", peer) for peer in NTT),
    *(Case("ntt", card, NTT[1]) for card in ("pascal", "portable")),
    *(Case("ntt", card, NTT[8]) for card in ("", "pascal", "portable")),
    *(Case("fp64", "", peer) for peer in FP64),
    Case("fp64", "portable", FP64[4]),
]
# Each is the plans, the exponent and the top of a bit level.
LEVELS = [("", 136279841, 77), ("ada", 136279841, 77), ("portable", 136279841, 77), ("", 136279841, 76), ("", 332192831, 79)]
MFAKTC_SETTINGS = "SieveOnGPU=1 GPUSieveSize=2047 GPUSieveProcessSize=32 GPUSievePrimes=82486 Checkpoints=0 PrintMode=0 ProgressFormat=%g:GHz-days/day"
MFAKTC_SECONDS = "6"
# The arithmetics and cards that have a curve, and their colours.
CURVES = {("fp64", ""): "#0072b2", ("ntt", "ada"): "#d55e00"}


@dataclass(frozen=True)
class Timing:
    microseconds: float
    res64: str
    transform: str


def output_of(program: Path, flags: str, folder: Path, card: str = "") -> str:
    folder.mkdir(exist_ok=True)
    variables = os.environ | {"OWL_PLAN_FOR": card}
    done = subprocess.run([program.resolve(), *flags.split()], cwd=folder, env=variables, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def time_owl(program: Path, device: str, case: Case, scratch: Path, iterations: int) -> Timing:
    flags = f"-device {device} -bench {case.peer.exponent} -iters {iterations} -arith {case.arithmetic}"
    text = output_of(program, flags, scratch / f"owl-{CASES.index(case)}", case.card)
    found = re.search(r": ([\d.]+) us per squaring.* res64 (\w+) .*\((\S+) \S+ ([\w+]+)", text)
    if not found:
        sys.exit(f"owl gave no time for {case.name}:\n{text}")
    return Timing(float(found[1]), found[2], f"{found[3]} {found[4]}")


def run_prpll(program: Path, device: str, peer: Peer, shape: str, scratch: Path, iterations: int) -> str:
    folder = scratch / f"prpll-{peer.exponent}-{shape.replace(':', '-')}"
    shutil.rmtree(folder / str(peer.exponent), ignore_errors=True)
    folder.mkdir(exist_ok=True)
    (folder / "worktodo-0.txt").write_text(f"PRP=N/A,1,2,{peer.exponent},-1\n")
    interval = peer.iterations // 3
    flags = f"-device {device} -iters {iterations} -log {interval} -proof 1 -cache -fft {shape} -use {PRPLL_OPTIONS}{peer.options}"
    return output_of(program, flags, folder)


@functools.cache
def time_prpll(program: Path, device: str, peer: Peer, scratch: Path) -> Timing | None:
    """Gives its fastest shape. One that fails is reported, and costs neither the other shapes nor the other rows."""
    timings = []
    for shape in peer.shapes.split():
        text = run_prpll(program, device, peer, shape, scratch, peer.iterations)
        lines = re.findall(rf" {peer.exponent} +(?:OK)? +(\d+) ([0-9a-f]{{16}}) +([\d.]+)", text)
        residues = {int(iteration): res64 for iteration, res64, _ in lines}
        if peer.iterations in residues:
            timings.append(Timing(min(float(time) for iteration, _, time in lines if int(iteration) > 0), residues[peer.iterations], shape))
        else:
            print(f"PRPLL gave no residue for {peer.exponent} with {shape}:\n{text}", file=sys.stderr)
    return min(timings, key=lambda timing: timing.microseconds, default=None)


def speed_in(text: str) -> float:
    speeds = [float(speed) for speed in re.findall(r"([\d.]+)[ :]GHz-days/day", text)]
    if not speeds or "going back" in text:
        sys.exit(f"there is no speed of a sound run in:\n{text}")
    return statistics.median(speeds)


@functools.cache
def time_mfaktc(program: Path, device: str, exponent: int, bits: int, scratch: Path) -> float:
    (scratch / "mfaktc.ini").write_text("\n".join(MFAKTC_SETTINGS.split()) + "\n")
    flags = f"-s KILL {MFAKTC_SECONDS} stdbuf -oL {program.resolve()} -d {device} -tf {exponent} {bits - 1} {bits}"
    return speed_in(output_of(Path(shutil.which("timeout") or "timeout"), flags, scratch))


def compare_factoring(arguments: argparse.Namespace) -> int:
    print("| Plans | Exponent | Bits | owl, GHz-days a day | mfaktc | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for index, (card, exponent, bits) in enumerate(LEVELS):
            name = f"{card or 'own'} | {exponent:,} | {bits - 1} to {bits}"
            if re.search(arguments.only, name):
                flags = f"-device {arguments.device} -tf {exponent} -bits {bits - 1}-{bits} -noTune -log 60 -iters 180"
                owl, against = speed_in(output_of(arguments.owl, flags, Path(folder, str(index)), card)), " | "
                if arguments.mfaktc:
                    peer = time_mfaktc(arguments.mfaktc, arguments.device, exponent, bits, Path(folder))
                    against = f"{peer:,.0f} | {owl / peer:.2f}"
                print(f"| {name} | {owl:,.0f} | {against} |", flush=True)
    return 0


def plot(rows: list[tuple[Case, Timing, Timing]]) -> str:
    """Time against exponent as SVG, both axes logarithmic."""

    def x(exponent: float) -> float:
        return round(70 + 230 * math.log10(exponent / 2e6), 1)

    def y(microseconds: float) -> float:
        return round(330 - 150 * math.log10(microseconds / 8), 1)

    def text(left: float, top: float, words: str, anchor: str = "middle", colour: str = "black") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = ['<rect width="640" height="380" fill="white"/>', text(345, 370, "exponent"), text(10, 18, "microseconds per squaring on one card", "start")]
    for millions in (3, 10, 30, 100, 300):
        parts += [f'<path d="M{x(millions * 1e6)} 30V330" stroke="#ddd"/>', text(x(millions * 1e6), 348, f"{millions}M")]
    for exponent, work in ((81_000_001, "double checks"), (147_000_011, "first tests")):
        left, anchor = (x(exponent) - 4, "end") if work == "double checks" else (x(exponent) + 4, "start")
        parts += [f'<path d="M{x(exponent)} 30V330" stroke="#888" stroke-dasharray="2 3"/>', text(left, 322, work, anchor, "#555")]
    for time in (10, 20, 50, 100, 200, 500):
        parts += [f'<path d="M70 {y(time)}H620" stroke="#ddd"/>', text(62, y(time) + 4, str(time), "end")]
    for row, ((curve, colour), program) in enumerate(itertools.product(reversed(CURVES.items()), ("PRPLL", "owl"))):
        timings = [(case.peer.exponent, owl if program == "owl" else peer) for case, owl, peer in rows if (case.arithmetic, case.card) == curve]
        places = sorted((x(exponent), y(timing.microseconds)) for exponent, timing in timings)
        pen = f'fill="none" stroke="{colour}" stroke-width="2"' + (' stroke-dasharray="5 4"' if program == "PRPLL" else "")
        parts.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b in places)}" {pen}/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in places]
        name = f"{program}, " + ("FP64" if curve[0] == "fp64" else "no FP64") + (f", plans for {curve[1].title()}" if curve[1] and program == "owl" else "")
        parts += [f'<path d="M85 {46 + 18 * row}h30" {pen}/>', text(122, 50 + 18 * row, name, "start", colour)]
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 380" font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--owl", type=Path, default=Path(__file__).parent.parent / "target/release/owl")
    parser.add_argument("--prpll", type=Path, help="a PRPLL binary")
    parser.add_argument("--device", default="0")
    parser.add_argument("--only", default="", help="a pattern for the first three columns, as in 'ntt . ada'")
    parser.add_argument("--warm", action="store_true", help="first compile all kernels side by side, which saves time with many cores")
    parser.add_argument("--plot", type=Path, help="an SVG file for the curves; needs --prpll")
    parser.add_argument("--factoring", action="store_true", help="time trial factoring instead")
    parser.add_argument("--mfaktc", type=Path, help="an mfaktc binary")
    arguments = parser.parse_args()
    if arguments.factoring:
        return compare_factoring(arguments)
    device, cases = arguments.device, [case for case in CASES if re.search(arguments.only, case.name)]

    print("| Arithmetic | Plans | Exponent | Size | owl | For each million bits | PRPLL | Its shape | Ratio | res64 |\n|---|---|---|---|---|---|---|---|---|---|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for case in cases if arguments.warm else []:
                pool.submit(time_owl, arguments.owl, device, case, scratch, 10)
            for run in {case.peer for case in cases if arguments.warm and arguments.prpll}:
                for shape in run.shapes.split():
                    pool.submit(run_prpll, arguments.prpll, device, run, shape, scratch, 1)
        for case in cases:
            owl = time_owl(arguments.owl, device, case, scratch, case.peer.iterations)
            against, residue = " | | ", f"`{owl.res64}` at {case.peer.iterations:,}"
            if arguments.prpll and (peer := time_prpll(arguments.prpll, device, case.peer, scratch)):
                rows.append((case, owl, peer))
                against = f"{peer.microseconds:.1f} | {peer.transform} | {peer.microseconds / owl.microseconds:.2f}"
                residue += "" if peer.res64 == owl.res64 else f", but PRPLL has `{peer.res64}`"
            by_bits = owl.microseconds / case.peer.exponent * 1e6
            print(f"| {case.name} | {owl.transform} | {owl.microseconds:.1f} | {by_bits:.2f} | {against} | {residue} |", flush=True)
    if ratios := [peer.microseconds / owl.microseconds for case, owl, peer in rows if case.card == "ada"]:
        print(f"\nThe geometric mean of the ratios with Ada's plans is {statistics.geometric_mean(ratios):.3f}.")
    if arguments.plot:
        arguments.plot.write_text(plot(rows))
    is_whole = not arguments.prpll or len(rows) == len(cases)
    return 0 if is_whole and all(owl.res64 == peer.res64 for _, owl, peer in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
