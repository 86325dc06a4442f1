#!/bin/bash
# One job per participant, then the group level.
#
#     examples/slurm_array.sh INPUT OUTPUT [options for both levels]
#
# Set BIDS_HOPF to run a container, for example
#     BIDS_HOPF="singularity run --cleanenv -B /project bids-hopf.sif"
# and add your partition and account through SBATCH_PARTITION and SBATCH_ACCOUNT.
set -euo pipefail
input=$(realpath "$1")
output=$(realpath -m "$2")
command="${BIDS_HOPF:-bids-hopf} $(printf '%q ' "$input" "$output" "${@:3}")"

mkdir -p "$output/logs"
participants=$(mktemp "$output/logs/participants-XXXXXX.txt")
find "$input/" -maxdepth 1 -type d -name 'sub-*' -printf '%f\n' | sort >"$participants"

array=$(sbatch --parsable --array="1-$(wc -l <"$participants")" --cpus-per-task=1 --mem=1G --time=20 \
    --output="$output/logs/slurm-%A_%a.out" <<JOB
#!/bin/bash
label=\$(sed -n "\${SLURM_ARRAY_TASK_ID}p" $(printf '%q' "$participants"))
$command --nprocs 1 participant --participant-label "\$label"
JOB
)

# afterany: one bad scan must not hold up the study. The group report lists what was left out.
group=$(sbatch --parsable --dependency="afterany:${array%;*}" --cpus-per-task=2 --mem=4G --time=120 \
    --output="$output/logs/slurm-%j.out" <<JOB
#!/bin/bash
$command --nprocs 2 group
JOB
)
echo "participant array: $array"
echo "group job: $group"
