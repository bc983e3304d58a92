#!/usr/bin/env bash
# Datasette, a third-party REST server, in an environment of its own.
set -euo pipefail
home="$RELNB_TOOLS/datasette"
[ -x "$home/bin/datasette" ] && exit 0
python3 -m venv "$home"
"$home/bin/pip" install --quiet "datasette>=0.65,<1"
