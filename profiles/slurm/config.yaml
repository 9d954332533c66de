# Your account and partitions go under `slurm:` in your project's config.yaml. See docs/cluster.md.
# Memory, run time and GPUs come from the rules.
executor: slurm
jobs: 100  # queued or running at a time
retries: 3
latency-wait: 60
rerun-incomplete: true
scheduler: greedy
