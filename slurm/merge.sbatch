#!/usr/bin/env bash
# Joins a campaign's shards into DIR/merged, and ends with its verdict: merge.sbatch DIR [FLAGS OF phizz merge]
#SBATCH --job-name=phizz-merge
#SBATCH --requeue
set -u

folder=$1
shift
exec "${PHIZZ:-phizz}" merge "$folder"/shard-* --out "$folder/merged" "$@"
