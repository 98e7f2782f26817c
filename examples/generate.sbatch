#!/bin/bash
# Generates a dataset on a Slurm job's GPUs. If the job runs out of time, submit it again: it resumes.
#   sbatch examples/generate.sbatch RECORDINGS OUT [options of synthgait generate]
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail
export RAY_USAGE_STATS_ENABLED=0

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
address="${nodes[0]}:6379"
start_ray() {
    srun --nodes=1 --ntasks=1 --nodelist="$1" ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" "${@:2}" &
}

start_ray "${nodes[0]}" --head --port=6379 --include-dashboard=false
timeout 300 bash -c 'until ray status --address="$0" &>/dev/null; do sleep 5; done' "$address"
for node in "${nodes[@]:1}"; do
    start_ray "$node" --address="$address"
done

# The number is given because some nodes may not have joined yet. Their workers start when they do.
synthgait generate "$1" --out "$2" --ray "$address" --workers $((SLURM_JOB_NUM_NODES * SLURM_GPUS_ON_NODE)) "${@:3}"
