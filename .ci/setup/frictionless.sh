#!/usr/bin/env bash
# The reference validator of Frictionless data packages, in its own environment.
set -euo pipefail

home="$RELNB_TOOLS/frictionless"
if [ ! -x "$home/bin/frictionless" ]; then
    python3 -m venv "$home"
    "$home/bin/pip" install --quiet frictionless
fi
