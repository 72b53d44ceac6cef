#!/bin/sh
# Adds the output of `linklens backfill`, read from standard input, to the data folder of a Prometheus.
# A running Prometheus finds the new blocks within a minute.
set -eu
data=${1:?usage: load-history.sh DATA_FOLDER <HISTORY}

# The blocks are built aside, so that Prometheus sees only whole ones, and none if promtool fails.
work=$(mktemp -d "$data/.loading.XXXXXX")
trap 'rm -rf "$work"' EXIT
cat >"$work/history"

stamp="$data/.loaded.$(sha256sum <"$work/history" | cut -c1-16)"
if [ -e "$stamp" ]; then
    echo "This history is already loaded."
    exit
fi
# promtool reads the whole file once for each block, and its default block is two hours long.
promtool tsdb create-blocks-from openmetrics --max-block-duration=486h "$work/history" "$work/blocks"
mv "$work"/blocks/0* "$data"
touch "$stamp"
