# bids-hopf INPUT OUTPUT participant --use-plugin examples/slurm_plugin.yml
plugin: SLURM
plugin_args:
  sbatch_args: --cpus-per-task=1 --mem=1G --time=20
  max_jobs: 50
