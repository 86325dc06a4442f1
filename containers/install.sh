#!/bin/sh
# Installs the app into /opt/venv and the human atlases into /opt/atlases. Run by the Dockerfile.
set -eu
umask 022

python3 -m venv /opt/venv
export PIP_NO_CACHE_DIR=1
case "$TORCH" in
cuda) ;;
cpu)
    if [ -z "$PIP_FIND_LINKS" ]; then
        pip install -c constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch
    fi
    ;;
*) echo "TORCH must be cuda or cpu, not $TORCH" >&2 && exit 2 ;;
esac
pip install -c constraints.txt .

mkdir -p /opt/atlases
# The mouse atlas states no licence, so it stays out even if it is in the folder.
find containers/atlases -name 'Schaefer2018_*' -exec cp {} /opt/atlases \;
if [ -z "$(ls /opt/atlases)" ]; then
    bids-hopf-tools fetch-atlas human --cifti
else
    bids-hopf-tools fetch-atlas human
fi
cp containers/ATLAS_TERMS /opt/atlases/

# Compile the kernels, so that no run has to.
python -I -c "
from bids_hopf import fit_hopf, fit_mvar, simulate
series = simulate([-0.1, -0.2], 0.05, 100, 2.0, seed=0)
fit_mvar(series, 2.0), fit_hopf(series, 2.0, estimator='ukf')"
chmod -R a+rX /opt/atlases /opt/venv
