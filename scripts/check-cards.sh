#!/usr/bin/env bash
# Installs LLVM and ptxas, builds owl, and runs cards.py with the arguments given.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
need_packages clang-19 libclc-19 rocm-device-libs python3 python3-venv
need_build_tools
target=${CARGO_TARGET_DIR:-target}
if [ ! -d "$target/ptxas/nvidia" ]; then
    python3 -m venv "$target/python-tools"
    "$target/python-tools/bin/pip" install --quiet --disable-pip-version-check --target "$target/ptxas" 'nvidia-cuda-nvcc-cu12>=12.8'
fi
# With the tests, so that a build of theirs serves.
cargo build --locked --quiet --bins --tests
PATH=$(realpath "$target/ptxas/nvidia/cuda_nvcc/bin"):$PATH scripts/cards.py --owl "$target/debug/owl" "$@"
