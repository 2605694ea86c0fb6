#!/usr/bin/env bash
# One task of a campaign's job array: shard.sbatch SHARDS DIR [fuzz | check] [FLAGS OF THAT COMMAND]
#
# Slurm requeues it after preemption or the loss of a node. It requeues itself when its time runs out,
# or phizz is killed. Each time, phizz goes on from the shard's folder, with what is left of its --time.
#SBATCH --job-name=phizz
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -u

# A campaign that never ends, or something that kills every run, must not hold a node for good.
readonly MOST_RESTARTS=100
shards=$1 folder=$2 task=$SLURM_ARRAY_TASK_ID
shift 2
command=fuzz
case ${1:-} in fuzz | check) command=$1 && shift ;; esac

"${PHIZZ:-phizz}" "$command" --shard "$task/$shards" --jobs "${SLURM_CPUS_ON_NODE:-1}" --out "$folder/shard-$task" \
  --batch "slurm-$SLURM_ARRAY_JOB_ID" "$@" &
phizz=$! told=''
trap 'told=time; kill -TERM "$phizz"' USR1
# Slurm sends this to phizz as well, and decides itself whether to requeue.
trap 'told=stop' TERM
until wait "$phizz"; status=$?; ! kill -0 "$phizz" 2>/dev/null; do :; done

if [ "$told" = time ] || { [ -z "$told" ] && ((status > 128)); }; then
  ((${SLURM_RESTART_COUNT:-0} < MOST_RESTARTS)) && exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$task"
  echo "error: shard $task has been restarted $MOST_RESTARTS times; submit the campaign again to go on" >&2
  exit 1
fi
# The verdict is the merge's to give.
((status == 1 || status == 3)) || exit "$status"
