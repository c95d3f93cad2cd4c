#!/usr/bin/env bash
# An array of Slurm jobs that work off the worktodo.txt in POOL, a folder that every node can write:
#   sbatch [--array=1-8 --time=4:00:00 --partition=...] owl.slurm POOL [OWL'S FLAGS]...
# The variable OWL names the program, if it is not on the PATH.
#
#SBATCH --job-name=owl
#SBATCH --array=1-4
#SBATCH --gres=gpu:1
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

pool=$(cd "${1:?name the folder of the pool}" && pwd) || exit 2
shift
folder=$pool/jobs/$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID
job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
# Slurm hides the GPUs of other jobs, so this job's is device 0.
owl=("${OWL:-owl}" -dir "$folder" -pool "$pool" -device 0 "$@")

left=$(squeue --noheader --jobs "$job" --format %L) || exit 1
if [[ $left =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]]; then
    part=("${BASH_REMATCH[@]}")
    limit=${part[2]:-0}d${part[4]:-0}h${part[5]}m${part[6]}s
else
    limit=365d
fi

# SIGTERM comes from scancel, or from a preemption, after which Slurm requeues the job by itself.
# It is passed on as a warning, since owl would take a second SIGTERM as an order not to save.
ended=
"${owl[@]}" -maxTime "$limit" &
process=$!
trap 'ended=yes; kill -USR1 $process 2>/dev/null' TERM
trap 'kill -USR1 $process 2>/dev/null' USR1 USR2
# A signal ends a wait early. Waiting again for a process that has ended gives its status again.
while kill -0 $process 2>/dev/null; do wait $process; done
wait $process
status=$?

# Whichever job runs next goes on with this one's line.
"${owl[@]}" -giveBack || exit
if [ $status -eq 4 ]; then
    [ -n "$ended" ] || scontrol requeue "$job"
    exit
fi
exit $status
