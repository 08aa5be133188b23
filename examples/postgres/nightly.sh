#!/usr/bin/env bash
# Needs dbt-postgres, Tarelift's `postgres` extra, and PGHOST, PGPORT, PGUSER, PGPASSWORD and PGDATABASE.
set -euo pipefail
cd "$(dirname "$0")"

# The driver reads PGPASSWORD for itself.
export TARELIFT_WAREHOUSE="postgres://$PGUSER@$PGHOST:$PGPORT/$PGDATABASE"

tarelift sources tarelift --out models/tarelift_sources.yml
dbt build --exclude source:tarelift+
tarelift run --settings tarelift.yml
dbt build --select source:tarelift+
