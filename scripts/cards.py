#!/usr/bin/env python3
"""Compiles the kernels that owl chooses for cards that are not here, and prints what they take.

    scripts/check-cards.sh [--only TEXT] [--keep FOLDER]

LLVM compiles for AMD's cards, and to PTX for NVIDIA's ptxas. Nothing is run. Exit 1 on a compile
error, on more local memory than the card has, on more registers than let the plan's groups run
at once, or on spills above the budget.
"""

import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG = "clang-19"
AMD_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
NVIDIA_LIBRARY = "/usr/lib/clc/nvptx64--nvidiacl.bc"
FP64_SPILL_BUDGET = 16


@dataclass(frozen=True)
class Card:
    plans: str  # the value of OWL_PLAN_FOR
    target: str
    local_kib: int  # for one group
    spill_budget: int  # bytes for a thread in an NTT


CARDS = [
    Card("hd7850", "gfx601", 32, 288),
    Card("radeon7", "gfx906", 64, 160),
    Card("rdna2", "gfx1030", 64, 16),
    Card("rdna3", "gfx1100", 64, 0),
    Card("pascal", "sm_61", 48, 128),
    Card("turing", "sm_75", 48, 16),
    Card("ampere", "sm_86", 48, 48),
    Card("ada", "sm_89", 48, 48),
    Card("h100", "sm_90", 200, 32),
    Card("blackwell", "sm_120", 48, 32),
]

# Today's first tests, and for the NTT in two fields those that come next.
ARITHMETICS = {
    "fp64": "-arith fp64 -prp 136279841",
    "ntt+fp32": "-arith ntt -prp 136279841",
    "ntt": "-arith ntt -prp 164000047",
}


@dataclass(frozen=True)
class Usage:
    registers: int
    spilled: int
    local: int
    groups: int  # that the registers let a compute unit hold


def run(*command: str | Path, folder: Path | None = None, card: str = "") -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | {"OWL_PLAN_FOR": card}, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[:4000]}")
    return done.stdout + done.stderr


def number(pattern: str, text: str) -> int:
    """The largest in any kernel."""
    return max(int(found) for found in re.findall(pattern, text))


def clang(source: Path, libraries: list[Path | str], *flags: str) -> Path:
    standard = source.read_text().split()[1]
    linking = [word for library in libraries for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", library)]
    run(CLANG, "-x", "cl", standard, "-O3", "-Werror", "-Wno-linker-warnings", *linking, *flags, "-S", source, "-o", source.with_suffix(".s"))
    return source.with_suffix(".s")


def for_amd(source: Path, target: str, group: int) -> Usage:
    rdna = len(target) > len("gfx906")
    # Debian 12's libraries end at gfx1030. Nothing that owl calls differs from there on.
    settings = ["daz_opt_off", "unsafe_math_off", "finite_only_off", "correctly_rounded_sqrt_off", "abi_version_400"]
    settings += [f"isa_version_{'1030' if rdna else target[3:]}", f"wavefrontsize64_{'off' if rdna else 'on'}"]
    names = ["opencl", "ocml", "ockl", *(f"oclc_{setting}" for setting in settings)]
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-mcode-object-version=4", "-nogpulib"]
    # LLVM takes the 32 KiB that a group may have on gfx601 for all of the compute unit's 64.
    flags += ["-Wno-pass-failed"] if target == "gfx601" else []
    text = clang(source, [AMD_LIBRARIES / f"{name}.bc" for name in names], *flags).read_text()
    registers = number(r"; NumVgprs: (\d+)", text)
    # Each of a compute unit's four SIMDs has this many registers for a thread, given out in steps.
    total, step, wave = {"gfx1030": (1024, 16, 32), "gfx1100": (1536, 24, 32)}.get(target, (256, 4, 64))
    groups = total // (-(-registers // step) * step) * 4 // -(-group // wave)
    return Usage(registers, number(r"; ScratchSize: (\d+)", text), number(r"; LDSByteSize: (\d+)", text), groups)


def for_nvidia(source: Path, target: str, group: int) -> Usage:
    # ptxas takes the PTX of an older card, and LLVM 19 knows none after sm_90.
    flags = ["-target", "nvptx64-nvidia-nvcl", f"-march=sm_{min(int(target[3:]), 90)}", "-Xclang", "-target-feature", "-Xclang", "+ptx80"]
    ptx = clang(source, [NVIDIA_LIBRARY], *flags)
    # Unlike the driver, ptxas refuses a local array above 48 KiB.
    array = r"(\.shared .*lds)\[(\d+)\]"
    large = max(int(size) for _, size in re.findall(array, ptx.read_text()))
    ptx.write_text(re.sub(array, r"\1[16]", ptx.read_text()))
    cap = number(r"-cl-nv-maxrregcount=(\d+)", source.read_text())
    text = run("ptxas", "-v", f"-arch={target}", f"-maxrregcount={cap}", ptx, "-o", ptx.with_suffix(".cubin"))
    registers = number(r"Used (\d+) registers", text)
    groups = 512 // (-(-registers // 8) * 8) * 4 // -(-group // 32)
    return Usage(registers, number(r"(\d+) bytes stack frame", text), large - 16 + number(r"(\d+) bytes smem", text), groups)


def check(card: Card, arithmetic: str, source: Path) -> tuple[str, bool]:
    """A row of the table, and whether it is within bounds."""
    text = source.read_text()
    group, planned = number(r"#define GROUP (\d+)", text), number(r"#define RESIDENT (\d+)", text)
    usage = (for_amd if card.target.startswith("gfx") else for_nvidia)(source, card.target, group)
    budget = min(card.spill_budget, FP64_SPILL_BUDGET) if arithmetic == "fp64" else card.spill_budget
    faults = [
        fault
        for fault, found in [
            (f"local memory above {card.local_kib} KiB", usage.local > card.local_kib << 10),
            (f"spills above {budget} bytes", usage.spilled > budget),
            (f"the plan counts on {planned} groups", usage.groups < planned),
        ]
        if found
    ]
    kernel = re.findall(r"^KERNEL (\w+)", text, re.MULTILINE)[0]
    cells = [card.target, arithmetic, kernel, f"{planned} of {group}", usage.registers, usage.spilled, usage.local, ", ".join(faults) or "ok"]
    return f"| {' | '.join(map(str, cells))} |", not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--owl", type=Path, required=True)
    parser.add_argument("--only", default="", help="a pattern for the rows, as in 'gfx906 ntt'")
    parser.add_argument("--keep", type=Path, help="a folder for the sources and the assembly")
    arguments = parser.parse_args()

    print("| Target | Arithmetic | Kernel | Groups at once | Registers | Spilled | Local memory | |\n|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = []
        for card, (arithmetic, choice) in itertools.product(CARDS, ARITHMETICS.items()):
            if re.search(arguments.only, f"{card.target} {arithmetic}"):
                folder = (arguments.keep or Path(scratch)).resolve() / f"{card.target}-{arithmetic}"
                flags = [*choice.split(), "-dump", str(folder)]
                run(arguments.owl.resolve(), *flags, folder=Path(scratch), card=card.plans)
                rows += [pool.submit(check, card, arithmetic, folder / name) for name in ("square.cl", "carry.cl")]
        for row in rows:
            print(row.result()[0], flush=True)
    return 0 if rows and all(row.result()[1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
