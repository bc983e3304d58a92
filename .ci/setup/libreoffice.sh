#!/usr/bin/env bash
# LibreOffice Calc, which the tests open the Excel workbook in.
set -euo pipefail

command -v soffice >/dev/null || apt-get install --yes --no-install-recommends libreoffice-calc
