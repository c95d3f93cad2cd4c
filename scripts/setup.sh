# shellcheck shell=bash
# Sourced by the other scripts, from the repository's root. Installs only what is missing.

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# need_packages NAME...: Debian or Ubuntu packages.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Going on as if these were installed: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        echo "Installing ${missing[*]}"
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    fi
}

has_recent_rust() {
    local needed found
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    found=$(rustc --version 2>/dev/null) && command -v cargo >/dev/null || return 1
    printf '%s\n' "$needed" "$(cut -d ' ' -f 2 <<<"$found")" | sort -V -C
}

need_rust() {
    has_recent_rust && return
    PATH="${CARGO_HOME:-$HOME/.cargo}/bin:$PATH"
    hash -r
    has_recent_rust && return
    if ! command -v rustup >/dev/null; then
        need_packages curl ca-certificates
        curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain stable
    fi
    rustup toolchain install stable --no-self-update
    # For this script only: the user's default toolchain stays as it is.
    export RUSTUP_TOOLCHAIN=stable
}

# Rust, the tools that build GMP, and PoCL, which is an OpenCL device where there is no GPU.
need_build_tools() {
    need_packages gcc libc6-dev make m4 diffutils file ocl-icd-libopencl1 pocl-opencl-icd
    need_rust
    if [[ ${CARGO_TARGET_DIR:-$PWD} == *' '* ]]; then
        export CARGO_TARGET_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/owl-target
        echo "GMP does not build in a path with spaces. Building in $CARGO_TARGET_DIR"
    fi
}
