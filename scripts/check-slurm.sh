#!/usr/bin/env bash
# Runs packaging/owl.slurm on a Slurm controller of its own: check-slurm.sh [PROGRAM]
# Three jobs with a limit of one minute, of which one is cancelled, must work off 20 lines, each once.
# It needs root, and keeps Slurm in network and process namespaces that end with it.
set -euo pipefail

if [ -z "${OWL_SLURM_FOLDER:-}" ]; then
    OWL=${1:+$(realpath "$1")}
    cd "$(dirname "$0")/.."
    # shellcheck source=scripts/setup.sh
    source scripts/setup.sh
    need_packages slurmctld slurmd slurm-client iproute2 jq
    if [ -z "$OWL" ]; then
        need_build_tools
        cargo build --locked
        OWL=$(realpath "${CARGO_TARGET_DIR:-target}/debug/owl")
    fi
    as_root env OWL="$OWL" OWL_SLURM_FOLDER="$(mktemp -d)" \
        unshare --net --uts --pid --mount-proc --kill-child "$PWD/scripts/check-slurm.sh"
    exit
fi

script=$PWD/packaging/owl.slurm
cd "$OWL_SLURM_FOLDER"
hostname localhost
ip link set lo up
# Slurm resolves no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
mkdir state spool pool

fail() {
    echo "FAILED: $*. The logs are in $PWD" >&2
    exit 1
}

# await SECONDS COMMAND...
await() {
    local end=$((SECONDS + $1))
    until "${@:2}"; do
        [ $SECONDS -lt "$end" ] || fail "waited in vain for ${*:2}"
        sleep 1
    done
}

export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<END
ClusterName=owl
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3 Gres=gpu:3
PartitionName=all Nodes=localhost Default=YES
END
# Slurm wants a device file for each GPU, and nothing opens these.
for gpu in 0 1 2; do mknod "gpu$gpu" c 1 3; done
echo "Name=gpu File=$PWD/gpu[0-2]" >gres.conf
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
is_up() { [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; }
await 60 is_up

# The first three lines are Mersenne primes that take some seconds; the others take a moment.
mapfile -t exponents < <(printf '%s\n' 132049 110503 86243; seq 20000 20200 | factor | awk 'NF == 2 && ++n <= 17 { print $2 }')
printf 'PRP=N/A,1,2,%s,-1\n' "${exponents[@]}" >pool/worktodo.txt
array=$(sbatch --parsable --array 1-3 --time 1 "$script" pool -device cpu -proof 3 -log 2000)

progress() { "$OWL" -dir "pool/jobs/$array-$1" -status -json 2>/dev/null | jq -e '.jobs[0].iteration > 0' >/dev/null; }
gpu_of() {
    local process
    process=$("$OWL" -dir "pool/jobs/$array-$1" -status -json | jq .process)
    grep -z ^CUDA_VISIBLE_DEVICES= "/proc/$process/environ" | tr '\0' '\n'
}
# Pausing keeps each at its first line, however fast the machine is. Job 1 stays so until its time is over.
for task in 1 2 3; do
    await 50 progress $task
    "$OWL" -dir "pool/jobs/$array-$task" -pause
done
[ "$(for task in 1 2 3; do gpu_of $task; done | sort -u | wc -l)" -eq 3 ] || fail "the jobs do not have a GPU each"
"$OWL" -dir pool -status | grep -A 1 '^lines of the pool'
cancelled=$("$OWL" -dir "pool/jobs/$array-2" -status -json | jq '.jobs[0].exponent')
for task in 2 3; do "$OWL" -dir "pool/jobs/$array-$task" -resume; done
scancel "${array}_2"

is_done() { [ -z "$(squeue --noheader)" ]; }
await 1800 is_done
[ "$(jq .exponent pool/results.txt | sort -n)" = "$(printf '%s\n' "${exponents[@]}" | sort -n)" ] ||
    fail "the results are not one for each line"
[ "$(jq 'select(.status == "P") | .exponent' pool/results.txt | sort -rn | xargs)" = "${exponents[*]:0:3}" ] ||
    fail "the primes are not the known ones"
[ -z "$(cat pool/worktodo.txt pool/jobs/*/worktodo.txt)" ] || fail "lines are left"
for proof in pool/proof/*.proof; do "$OWL" -device cpu -verify "$proof" >/dev/null; done
[ "$(find pool/proof -name '*.proof' | wc -l)" -eq 20 ] || fail "proofs are missing"
grep -h " $cancelled resum" "slurm-${array}"_[13].out || fail "M$cancelled did not go on from its savefile"
requeues=$(grep -c 'Requeuing JobId' slurmctld.log) || fail "no job was requeued"
! grep 'Time limit exhausted' slurmctld.log || fail "a job ran into its limit"
echo "20 lines, each with one result and a valid proof; requeues: $requeues; M$cancelled outlived its job"
cd /
rm -rf "$OWL_SLURM_FOLDER"
