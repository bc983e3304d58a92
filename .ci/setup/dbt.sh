#!/usr/bin/env bash
# dbt with its DuckDB and PostgreSQL adapters, in its own environment because it pins many libraries.
set -euo pipefail

home="$RELNB_TOOLS/dbt"
if [ ! -x "$home/bin/dbt" ]; then
    python3 -m venv "$home"
    # From 1.12 on, installing dbt-core downloads a binary from outside the package index.
    "$home/bin/pip" install --quiet "dbt-core<1.12" dbt-duckdb dbt-postgres
    # The release of mashumaro that dbt asks for cannot be imported on Python 3.15.
    "$home/bin/pip" install --quiet --upgrade --no-warn-conflicts mashumaro
fi
