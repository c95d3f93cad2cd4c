#!/usr/bin/env python3
"""Compiles the kernels that owl chooses for cards that are not here, and prints what they take.

    scripts/check-cards.sh [--only TEXT] [--keep FOLDER]

LLVM compiles for AMD's cards, and to PTX for NVIDIA's ptxas. The newest LLVM compiles for AMD's too. Then
NVIDIA's calculator judges the plan of every exponent from 20 to 400 million. Nothing is run.

Exit 1 on a compile error, on more local memory than the card has, on spills above the budget, or if a
compute unit's registers, local memory, barriers or threads hold fewer groups than a plan counts on.
"""

import argparse
import ctypes
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG = "clang-19"
AMD_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
NVIDIA_LIBRARY = "/usr/lib/clc/nvptx64--nvidiacl.bc"
FP64_SPILL_BUDGET = 16
SMALLEST, LARGEST = 20_000_000, 400_000_000


@dataclass(frozen=True)
class Card:
    plans: str  # the value of OWL_PLAN_FOR
    target: str
    local_kib: int  # for one group
    unit_local_kib: int  # for all groups on a compute unit
    unit_threads: int
    spill_budget: int | None  # bytes for a thread in an NTT; None for a card whose kernels are not compiled
    primes_budget: int = 0  # the same where the primes have up to 29 bits


CARDS = [
    Card("hd7850", "gfx601", 32, 64, 2560, 288, 384),
    Card("radeon7", "gfx906", 64, 64, 2560, 160, 352),
    Card("vega-windows", "gfx900", 32, 64, 2560, 288, 352),
    Card("rdna2", "gfx1030", 64, 128, 2048, 16, 16),
    Card("rdna3", "gfx1100", 64, 128, 2048, 0),
    Card("pascal", "sm_61", 48, 96, 2048, 128, 432),
    Card("volta", "sm_70", 48, 96, 2048, None),
    Card("turing", "sm_75", 48, 64, 1024, 16, 48),
    Card("a100", "sm_80", 48, 164, 2048, None),
    Card("ampere", "sm_86", 48, 100, 1536, 48, 48),
    Card("ampere-470", "sm_86", 48, 100, 1536, 64, 48),
    Card("ada", "sm_89", 48, 100, 1536, 48, 48),
    Card("h100", "sm_90", 200, 228, 2048, 32, 48),
    Card("blackwell", "sm_120", 48, 100, 1536, 32, 64),
]

# Each number system, in its size that is nearest to today's first tests.
ARITHMETICS = {
    "fp64": "-arith fp64 -prp 136279841",
    "ntt+fp32": "-arith ntt -fft 4M/ntt+fp32 -prp 136279841",
    "ntt": "-arith ntt -fft 4M/ntt -prp 164000047",
    "ntt2+fp32": "-arith ntt -fft 4M/ntt2+fp32 -prp 136279841",
    "ntt3+fp32": "-arith ntt -fft 3M/ntt3+fp32 -prp 147000011",
    "ntt3s+fp32": "-arith ntt -fft 3.5M/ntt3s+fp32 -prp 150000029",
}
PASSES = ["square.cl", "carry.cl"]
# For one RDNA card the newest LLVM compiles every kernel of two number systems, and the two passes of the others.
# For GCN it compiles the two passes of three, and the long carry.
COMPILED_WHOLE = r"rdna3 (fp64|ntt3s\+fp32)"
BY_NEWEST = r"rdna3 .*|radeon7 (fp64|ntt|ntt3\+fp32|tf)|hd7850 fp64"
# Two cards differ from another only in their driver, and two number systems show that. Smaller primes only leave
# reductions out, so a few cards do for them.
LEFT_OUT = r"(vega-windows|ampere-470) (ntt|ntt\+fp32|ntt2\+fp32)|(?!rdna|ada|h100)\S+ ntt3s\+fp32"
# P-1's carry differs little from a test's, so it is compiled only for one card of each maker.
WITH_TRIPLING = r"(ada|rdna2) (fp64|ntt3\+fp32)"
FACTORING = "-tf 136279841 -bits 76-77"

Row = tuple[str, bool]  # a line of the table, and whether it is within bounds


@dataclass(frozen=True)
class Usage:
    """What a kernel takes: registers and spilled bytes for a thread, local memory and barriers for a group."""

    registers: int
    spilled: int
    local: int
    barriers: int
    fp64: int = 0  # instructions, which are counted only for AMD's cards


def run(*command: str | Path, folder: Path | None = None, card: str = "") -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | {"OWL_PLAN_FOR": card}, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[:4000]}")
    return done.stdout + done.stderr


def number(pattern: str, text: str) -> int:
    """The largest in any kernel."""
    return max(int(found) for found in re.findall(pattern, text))


def constant(name: str, text: str) -> int:
    return number(rf"#define {name} (\d+)", text)


def clang(program: str, source: Path, libraries: list[Path | str], *flags: str) -> Path:
    standard, output = source.read_text().split()[1], source.with_suffix(f".{Path(program).name}.s")
    linking = [word for library in libraries for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", library)]
    run(program, "-x", "cl", standard, "-O3", "-Werror", "-Wno-linker-warnings", *linking, *flags, "-S", source, "-o", output)
    return output


def is_rdna(card: Card) -> bool:
    return len(card.target) > len("gfx906")


def for_amd(program: str, source: Path, card: Card) -> Usage | None:
    """Gives None if the kernel compiles, but a newer LLVM names a built-in function otherwise than Debian's library does."""
    # Debian 12's libraries end at gfx1030. Nothing that owl calls differs from there on.
    settings = ["daz_opt_off", "unsafe_math_off", "finite_only_off", "correctly_rounded_sqrt_off", "abi_version_400"]
    settings += ["isa_version_1030", "wavefrontsize64_off"] if is_rdna(card) else [f"isa_version_{card.target[3:]}", "wavefrontsize64_on"]
    names = ["opencl", "ocml", "ockl", *(f"oclc_{setting}" for setting in settings)]
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={card.target}", "-mcode-object-version=4", "-nogpulib"]
    # As ROCm does. From LLVM 21 on, each kernel would otherwise keep a copy that other kernels can call.
    flags += ["-mllvm", "-amdgpu-internalize-symbols"]
    # LLVM takes the 32 KiB that a group may have on gfx601 for all of the compute unit's 64.
    flags += ["-Wno-pass-failed"] if card.target == "gfx601" else []
    text = clang(program, source, [AMD_LIBRARIES / f"{name}.bc" for name in names], *flags).read_text()
    if program != CLANG and re.search(r"_Z\w+@rel32", text):
        return None
    registers, spilled, local = (number(rf"; {name}: (\d+)", text) for name in ("NumVgprs", "ScratchSize", "LDSByteSize"))
    return Usage(registers, spilled, local, 1, len(re.findall(r"^\s+v_\w*f64", text, re.MULTILINE)))


def declared(text: str) -> Usage:
    """The most that a kernel for NVIDIA may take, by its options and constants. The carry adds three flags to its local array."""
    local = 16 * (constant("LINES", text) * constant("LINE_VECTORS", text) + 1)
    return Usage(number(r"-cl-nv-maxrregcount=(\d+)", text), 0, local, constant("BARRIERS", text))


def to_ptx(source: Path, card: Card, version: int) -> Path:
    # ptxas takes the PTX of an older card, and LLVM 19 knows none after sm_90. Driver 470 takes PTX 7.4.
    flags = ["-target", "nvptx64-nvidia-nvcl", f"-march=sm_{min(int(card.target[3:]), 90)}", "-Xclang", "-target-feature", "-Xclang", f"+ptx{max(version, 74)}"]
    return clang(CLANG, source, [NVIDIA_LIBRARY], *flags)


def assembled(ptx: Path, card: Card, *flags: str) -> Usage:
    # Unlike the driver, ptxas refuses a local array above 48 KiB.
    array = r"(\.shared .*(?:lds|bitmap))\[(\d+)\]"
    large = max(int(size) for _, size in re.findall(array, ptx.read_text()))
    ptx.write_text(re.sub(array, r"\1[16]", ptx.read_text()))
    text = run("ptxas", "-v", f"-arch={card.target}", *flags, ptx, "-o", ptx.with_suffix(".cubin"))
    local = large - 16 + number(r"(\d+) bytes smem", text)
    return Usage(number(r"Used (\d+) registers", text), number(r"(\d+) bytes stack frame", text), local, number(r"used (\d+) barriers", text))


def for_nvidia(source: Path, card: Card) -> Usage:
    text = source.read_text()
    return assembled(to_ptx(source, card, constant("PTX", text)), card, f"-maxrregcount={declared(text).registers}")


class Judge:
    def __init__(self, occupancy: Path) -> None:
        self.calculator = ctypes.CDLL(str(occupancy))

    def groups_held(self, card: Card, group: int, usage: Usage) -> int:
        unit_local = card.unit_local_kib << 10
        if card.target.startswith("sm_"):
            unit = (int(card.target[3:]), card.unit_threads, unit_local)
            return int(self.calculator.groups_held(*unit, group, usage.registers, usage.local, usage.barriers))
        # Each of a compute unit's four SIMDs has this many registers for a thread, given out in steps. It has 16 barriers.
        total, step, wave = {"gfx1030": (1024, 16, 32), "gfx1100": (1536, 24, 32)}.get(card.target, (256, 4, 64))
        by_registers = total // (-(-usage.registers // step) * step) * 4 // -(-group // wave)
        return min(by_registers, unit_local // max(-(-usage.local // 512) * 512, 1), card.unit_threads // group, 16)

    def faults(self, card: Card, text: str, usage: Usage) -> list[str]:
        planned, held = constant("RESIDENT", text), self.groups_held(card, constant("GROUP", text), usage)
        found = [f"local memory above {card.local_kib} KiB"] if usage.local > card.local_kib << 10 else []
        return found + ([f"holds {held} groups where the plan counts on {planned}"] if held < planned else [])

    def compiled(self, card: Card, arithmetic: str, source: Path, program: str) -> Row:
        text, is_amd = source.read_text(), card.target.startswith("gfx")
        usage = for_amd(program, source, card) if is_amd else for_nvidia(source, card)
        kernel, groups = re.findall(r"^KERNEL (\w+)", text, re.MULTILINE)[0], f"{constant('RESIDENT', text)} of {constant('GROUP', text)}"
        kernel += ", tripling" if constant("TRIPLES", text) else ""
        cells = [card.plans, card.target, "19" if program == CLANG else "newest", arithmetic, kernel, groups]
        if usage is None:
            return f"| {' | '.join(cells)} | | | | | | compiles, but is not linked |", True
        faults, budget = self.faults(card, text, usage), card.spill_budget or 0
        budgets = {"fp64": min(budget, FP64_SPILL_BUDGET)} | dict.fromkeys(["ntt2+fp32", "ntt3+fp32", "ntt3s+fp32"], card.primes_budget)
        budget = budgets.get(arithmetic, budget)
        if program == CLANG and usage.spilled > budget:
            faults.append(f"spills above {budget} bytes")
        if not is_amd and (usage.local > declared(text).local or usage.barriers > declared(text).barriers):
            faults.append("takes more than its constants say")
        cells += map(str, [usage.registers, usage.spilled, usage.local, usage.barriers, usage.fp64 or "", ", ".join(faults) or "ok"])
        return f"| {' | '.join(cells)} |", not faults

    def factoring(self, card: Card, source: Path, program: str) -> Row:
        """A compute unit must hold two groups, so that one sieves while the other multiplies."""
        text = source.read_text()
        caps = [f"-maxrregcount={cap}" for cap in re.findall(r"-cl-nv-maxrregcount=(\d+)", text)]
        usage = for_amd(program, source, card) if card.target.startswith("gfx") else assembled(to_ptx(source, card, 0), card, *caps)
        cells: list[str | int] = [card.plans, card.target, 19 if program == CLANG else "newest", source.stem, "search"]
        if usage is None:
            return f"| {' | '.join(map(str, cells))} | | | | | | | compiles, but is not linked |", True
        held = self.groups_held(card, constant("GROUP", text), usage)
        limits = {"spills": usage.spilled > 0, "too much local memory": usage.local > card.local_kib << 10, "holds under two groups": held < 2}
        faults = [fault for fault, applies in limits.items() if applies]
        cells += [f"{held} of {constant('GROUP', text)}"]
        cells += [usage.registers, usage.spilled, usage.local, usage.barriers, "", ", ".join(faults) or "ok"]
        return f"| {' | '.join(map(str, cells))} |", not faults

    def all_plans(self, card: Card, owl: Path, arithmetic: str, scratch: Path) -> Row:
        """Plans change only where a size ends. Nothing is compiled, and `compiled` shows that the constants tell the truth."""
        ends = [int(line.split()[3]) for line in run(owl, "-sizes", "-arith", arithmetic, folder=scratch).splitlines()[1:]]
        exponents = sorted({LARGEST, *(end for end in ends if SMALLEST <= end <= LARGEST)})
        faults = []
        with tempfile.TemporaryDirectory() as folder:
            run(owl, "-arith", arithmetic, "-bench", ",".join(map(str, exponents)), "-dump", folder, folder=scratch, card=card.plans)
            for exponent, name in itertools.product(exponents, [*PASSES, "fft.cl", "multiply.cl", "difference.cl", "tripling.cl"]):
                text = Path(folder, str(exponent), name).read_text()
                faults += [f"\n  {exponent} {name}: {fault}" for fault in self.faults(card, text, declared(text))]
        return f"{card.plans} {arithmetic}, {len(exponents)} ranges of exponents: {''.join(faults) or 'each plan holds its groups'}", not faults


def submit(arguments: argparse.Namespace, scratch: Path, pool: ThreadPoolExecutor) -> Iterator[Future[Row]]:
    judge, owl = Judge(arguments.occupancy), arguments.owl.resolve()
    for card, (arithmetic, choice) in itertools.product(CARDS, ARITHMETICS.items()):
        is_compiled = card.spill_budget is not None and not re.fullmatch(LEFT_OUT, f"{card.plans} {arithmetic}")
        if is_compiled and re.search(arguments.only, f"{card.plans} {card.target} {arithmetic}"):
            folder = (arguments.keep or scratch).resolve() / f"{card.plans}-{arithmetic}"
            run(owl, *choice.split(), "-dump", folder, folder=scratch, card=card.plans)
            builds = [(folder / name, CLANG) for name in PASSES]
            builds += [(folder / "tripling.cl", CLANG)] if re.fullmatch(WITH_TRIPLING, f"{card.plans} {arithmetic}") else []
            if re.fullmatch(BY_NEWEST, f"{card.plans} {arithmetic}"):
                is_whole = re.fullmatch(COMPILED_WHOLE, f"{card.plans} {arithmetic}")
                sources = sorted(folder.glob("*.cl")) if is_whole else [folder / name for name in PASSES]
                builds += [(source, arguments.newest_clang) for source in sources]
            yield from (pool.submit(judge.compiled, card, arithmetic, *build) for build in builds)
    for card in CARDS:
        if re.search(arguments.only, f"{card.plans} {card.target} tf"):
            folder = (arguments.keep or scratch).resolve() / f"{card.plans}-tf"
            run(owl, *FACTORING.split(), "-dump", folder, folder=scratch, card=card.plans)
            programs = [CLANG, arguments.newest_clang] if re.fullmatch(BY_NEWEST, f"{card.plans} tf") else [CLANG]
            yield from (pool.submit(judge.factoring, card, *build) for build in itertools.product(sorted(folder.glob("*.cl")), programs))
    for card, arithmetic in itertools.product(CARDS, ["fp64", "ntt"]):
        if card.target.startswith("sm_") and re.search(arguments.only, f"{card.plans} {card.target} all {arithmetic} plans"):
            yield pool.submit(judge.all_plans, card, owl, arithmetic, scratch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--owl", type=Path, required=True)
    parser.add_argument("--newest-clang", required=True)
    parser.add_argument("--occupancy", type=Path, required=True, help="the library made of occupancy.c")
    parser.add_argument("--only", default="", help="a pattern for the rows, as in 'gfx906 ntt' or 'all ntt plans'")
    parser.add_argument("--keep", type=Path, help="a folder for the sources and the assembly")
    arguments = parser.parse_args()

    headings = ["Card", "Target", "LLVM", "Arithmetic", "Kernel", "Groups at once", "Registers", "Spilled", "Local memory", "Barriers", "FP64 instructions", ""]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = list(submit(arguments, Path(scratch), pool))
        try:
            for row in rows:
                print(row.result()[0], flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return 0 if rows and all(row.result()[1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
