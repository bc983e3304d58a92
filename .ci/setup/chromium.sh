#!/usr/bin/env bash
# The browser that Playwright drives in tests/widgets/.
set -euo pipefail
command -v chromium >/dev/null ||
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium fonts-liberation
