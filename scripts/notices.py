#!/usr/bin/env python3
"""Prints the licence notices of all that an owl binary contains: notices.py TRIPLE [FILE]...

Each FILE is a further notice, such as that of the C runtime.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

PREAMBLE = """\
owl is under the MIT licence or the Apache License 2.0, at your option.

This program contains the GNU MP library (GMP, https://gmplib.org), Copyright the Free Software
Foundation, Inc., and the crates rug and gmp-mpfr-sys. They are covered by the GNU Lesser General Public
License, version 3 or later, whose text follows with that of the GNU General Public License. You may
change them and build owl anew: the source archive that is published beside this one holds the source of
owl and of those libraries, and docs/building.md gives the steps.

The notices of Rust's standard library are in rust-library.html. Those of the other parts follow.
"""
STANDARD_TERMS = "It has no licence file. The terms of MIT and Apache-2.0 are in LICENSE-MIT and LICENSE-APACHE."
LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    triple, *files = sys.argv[1:]
    tree = cargo("tree", "--target", triple, "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    users: dict[str, list[str]] = {}
    for package in json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", triple))["packages"]:
        if (package["name"], "v" + package["version"]) not in linked:
            continue
        folder = Path(package["manifest_path"]).parent
        paths = [path for path in sorted(folder.iterdir()) if path.is_file() and LICENCE_FILE.match(path.name)]
        texts = [path.read_text(encoding="utf-8") for path in paths]
        standard = f"Copyright {', '.join(package['authors'])}, {package['repository']}\n{STANDARD_TERMS}"
        for text in texts or [standard]:
            users.setdefault(text.strip(), []).append(f"{package['name']} {package['version']} ({package['license']})")
    for path in map(Path, files):
        users[path.read_text(encoding="utf-8").strip()] = [path.parent.name]
    sections = ("\n".join(["=" * 100, *names, "", text, ""]) for text, names in users.items())
    sys.stdout.buffer.write("\n".join([PREAMBLE, *sections]).encode())


if __name__ == "__main__":
    main()
