#!/usr/bin/env bash
# mypy can't follow setuptools' package-dir, so it checks a scratch folder laid out like the installed package.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/paracosm"
ln -s "$root"/paracosm/* "$root"/{grammar,engine,generators,adapters,training,worlds} "$scratch/paracosm/"
cd "$scratch"
check() { "$python" -m mypy --config-file "$root/pyproject.toml" --cache-dir "$root/.mypy_cache" "$@"; }

# A planted error proves that types really cross from one layer to another.
printf 'from paracosm.engine.world import load\n\nplanted: int = load("town")\n' > planted.py
if ! grep -q 'planted.py.*"World"' <<< "$(check planted.py || true)"; then
    echo "mypy missed a planted error" >&2
    exit 1
fi
check -p paracosm
