#!/usr/bin/env bash
# Runs the kernels' contract tests on Intel's OpenCL runtime for x86-64 CPUs, whose compiler is not
# PoCL's. Needs micromamba, which installs it from conda-forge into the build folder.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
need_build_tools
runtime=$(realpath -m "${CARGO_TARGET_DIR:-target}/intel-opencl")
[ -d "$runtime" ] || micromamba create --yes --quiet --prefix "$runtime" --channel conda-forge intel-opencl-rt
# It is then the only platform, and so device 0.
export OCL_ICD_VENDORS=$runtime/etc/OpenCL/vendors
cargo run --locked --quiet -- -h | grep Intel
cargo test --locked --lib transform::contract
