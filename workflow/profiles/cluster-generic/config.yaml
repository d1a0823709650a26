# SGE, PBS or LSF, whichever this machine has. Each rule asks for its own memory, time, cores and,
# with `--config device=cuda`, GPUs. If your site names them otherwise, edit schedulers.py in a copy
# of this folder. UVR_SUBMIT_OPTIONS is added to each submission, as in "-q long".

executor: cluster-generic
cluster-generic-submit-cmd: submit.py
cluster-generic-status-cmd: status.py
cluster-generic-cancel-cmd: cancel.py
jobs: 50
max-threads: 8
local-cores: 2
retries: 4 # each gets more memory and time, and training resumes
latency-wait: 60
