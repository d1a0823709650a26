# Each rule asks for its own memory, time, cores and, with `--config device=cuda`, GPUs.
# Add your site's names to a copy of this folder, or on the command line:
#   --default-resources slurm_account=NAME slurm_partition=NAME --set-resources \
#   train:slurm_partition=gpu translate:slurm_partition=gpu features:slurm_partition=gpu

executor: slurm
jobs: 50
max-threads: 8
local-cores: 2
retries: 4 # each gets more memory and time, and training resumes
latency-wait: 60
