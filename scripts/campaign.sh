#!/usr/bin/env bash
# Runs a seeded campaign against the real program: campaign.sh faults|kills [COUNT] [SEED]
# Faults are injected on OpenCL device 0. docs/reliability.md says what each campaign shows.
set -euo pipefail
cd "$(dirname "$0")/.."
case "${1:-}" in
faults) export OWL_CAMPAIGN_FAULTS="${2:-1000}" ;;
kills) export OWL_CAMPAIGN_KILLS="${2:-200}" ;;
*)
    echo "usage: $0 faults|kills [COUNT] [SEED]" >&2
    exit 2
    ;;
esac
OWL_CAMPAIGN_SEED="${3:-1}" cargo test --locked --test runs "campaigns::$1" -- --show-output
