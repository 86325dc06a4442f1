#!/bin/bash
# One job per participant, then the group level.
#
#     examples/slurm_array.sh INPUT OUTPUT [options for both levels]
#
# Set BIDS_HOPF to run a container, for example
#     BIDS_HOPF="apptainer run --cleanenv --nv -B /project bids-hopf.sif"
# and add your partition and account through SBATCH_PARTITION and SBATCH_ACCOUNT.
# PARTICIPANT_JOB and GROUP_JOB replace what each job asks sbatch for, such as --gpus=1.
set -euo pipefail
read -ra participant_job <<<"${PARTICIPANT_JOB:---cpus-per-task=1 --mem=2G --time=60}"
read -ra group_job <<<"${GROUP_JOB:---cpus-per-task=2 --mem=4G --time=120}"
input=$(realpath "$1")
output=$(realpath -m "$2")
shift 2

# Prints the command, with its words quoted for a job's script.
app() { printf '%s' "${BIDS_HOPF:-bids-hopf}" && printf ' %q' "$input" "$output" "$@"; }

# The app's own list holds for every kind of input, and follows the options that select runs.
labels=$(bash -c "$(app participant "$@" --list-participants)")
mkdir -p "$output/logs"
participants=$(mktemp "$output/logs/participants-XXXXXX.txt")
echo "$labels" >"$participants"

# Labels add up, so a job is given its own and not the ones that chose the list.
options=()
for word; do
    case $word in
    --participant[-_]label*) is_label=yes ;;
    -*) is_label= ;;
    esac
    [ -n "${is_label:-}" ] || options+=("$word")
done

array=$(sbatch --parsable --array="1-$(wc -l <"$participants")" "${participant_job[@]}" \
    --output="$output/logs/slurm-%A_%a.out" <<JOB
#!/bin/bash
label=\$(sed -n "\${SLURM_ARRAY_TASK_ID}p" $(printf '%q' "$participants"))
$(app participant ${options[@]+"${options[@]}"}) --participant-label "\$label" --nprocs "\${SLURM_CPUS_PER_TASK:-1}"
JOB
)

# afterany: one bad scan must not hold up the study. The group report lists what was left out.
group=$(sbatch --parsable --dependency="afterany:${array%;*}" "${group_job[@]}" \
    --output="$output/logs/slurm-%j.out" <<JOB
#!/bin/bash
# Only the GPUs that this job was given (-1 is none), also in a container with --cleanenv.
gpus=\${CUDA_VISIBLE_DEVICES:--1}
export CUDA_VISIBLE_DEVICES=\$gpus APPTAINERENV_CUDA_VISIBLE_DEVICES=\$gpus SINGULARITYENV_CUDA_VISIBLE_DEVICES=\$gpus
$(app group "$@") --nprocs "\${SLURM_CPUS_PER_TASK:-1}"
JOB
)
echo "participant array: $array"
echo "group job: $group"
