#!/bin/sh
# PostgreSQL and MariaDB, which tests/servers.py starts, and the Java that pyspark needs.
set -eu

DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    postgresql mariadb-server default-jre-headless procps
