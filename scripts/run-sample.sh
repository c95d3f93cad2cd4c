#!/usr/bin/env bash
# Sets the machine up, builds owl, and runs a copy of the sample worktodo.txt. Arguments go to owl.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
need_build_tools
cargo build --release --locked

target=${CARGO_TARGET_DIR:-target}
folder=$target/sample
mkdir -p "$folder"
rm -f "$folder/results.txt"
cp worktodo.txt "$folder"
"$target/release/owl" -dir "$folder" -device 0 "$@"
echo "The results are in $folder/results.txt, and the program is $target/release/owl"
