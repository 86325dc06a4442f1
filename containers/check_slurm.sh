#!/bin/bash
# Starts a one-node SLURM on loopback, and checks the job array and Nipype's SLURM plugin against
# a local run. Run it as root, with slurm-wlm and munge installed and bids-hopf on the PATH.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
chmod 755 "$scratch"
cd "$scratch"
trap 'kill $(cat "$scratch"/*.pid); sleep 1; rm -rf "$scratch"' EXIT

host=$(hostname -s)
getent hosts "$host" | grep -qE '^(127\.|::1)' || { echo "$host must resolve to loopback" >&2 && exit 1; }
mungekey --create --keyfile munge.key
munged --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" --pid-file "$scratch/munge.pid" \
    --log-file "$scratch/munge.log" --seed-file "$scratch/munge.seed"
export SLURM_CONF=$scratch/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge.socket
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd.log
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$scratch/jobs.txt
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=6000
PartitionName=all Nodes=ALL Default=YES
CONF
mkdir state spool
slurmctld && slurmd

bids-hopf-tools simulate study --controls 10 --patients 3 --frames 120
mv study/sub-02 elsewhere && ln -s "$scratch/elsewhere" study/sub-02
truncate -s 100000 study/sub-13/func/*_bold.nii.gz
options=(--atlas "$scratch/study/sourcedata/atlas-Simulated_dseg.nii.gz" --no-reports --pretraining-graphs 20 --pretraining-epochs 2 --training-epochs 5)
fails() { "$@" && return 1 || [ $? = 1 ]; }

fails bids-hopf study local participant "${options[@]}"
bids-hopf study local group "${options[@]}"
fails bids-hopf study plugin participant "${options[@]}" --use-plugin "$root/examples/slurm_plugin.yml"
bids-hopf study plugin group "${options[@]}"
: >jobs.txt
"$root/examples/slurm_array.sh" study array "${options[@]}"
timeout 600 sh -c 'while [ -n "$(squeue --noheader)" ]; do sleep 1; done'
[ "$(grep -ac JobState=FAILED jobs.txt)" = 1 ]
diff -r --exclude=logs local plugin
diff -r --exclude=logs local array

# A job that dies before it can write anything must fail the call too.
printf '#!/bin/bash\nexit 1\n' >dies.sh
printf 'plugin: SLURM\nplugin_args: {template: %s}\n' "$scratch/dies.sh" >dies.yml
fails bids-hopf study dead participant "${options[@]}" --participant-label 01 --use-plugin dies.yml 2>dead.txt
grep -q "A job did not finish" dead.txt
echo "The job array and the SLURM plugin equal a local run, and failures surface."
