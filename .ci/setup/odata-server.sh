#!/usr/bin/env bash
# SAP's mock server, a third-party implementation of OData v2 and v4.
set -euo pipefail
home="$RELNB_TOOLS/odata-server"
[ -d "$home/node_modules/@sap-ux/fe-mockserver-core" ] && exit 0
command -v npm >/dev/null || apt-get install -y --no-install-recommends nodejs npm
mkdir -p "$home"
npm install --prefix "$home" --no-package-lock --no-audit --no-fund --ignore-scripts \
    "@sap-ux/fe-mockserver-core@^1.7"
