#!/usr/bin/env bash
# Checks each way to install: the wheel, pip from a git URL, and the crate files. The last two are of the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"

python3 -m pip wheel --quiet --no-deps --wheel-dir "$scratch" .
python3 scripts/check_wheel.py "$scratch"/*.whl

git clone --quiet . "$scratch/clone"
python3 scripts/check_wheel.py "git+file://$scratch/clone"

# The same source has just been built, so it is enough that the crate files lack none of it.
cd "$scratch/clone"
cargo package --quiet --locked --workspace --no-verify --target-dir "$scratch"
for crate in "$scratch"/package/*.crate; do
    tar -xzf "$crate" -C "$scratch"
done
cd "$scratch"/sessift-[0-9]*/
cargo check --quiet --config "patch.crates-io.sessift-core.path='$(echo "$scratch"/sessift-core-*)'"
