#!/usr/bin/env bash
# Sets the machine up and runs the tests, which need no GPU. Arguments go to cargo test.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
need_packages ocl-icd-opencl-dev oclgrind strace bsdutils shellcheck python3 python3-venv
need_build_tools
cargo test --locked --no-fail-fast "$@"
