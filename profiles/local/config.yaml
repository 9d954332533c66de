# A workstation: all cores, and one job at a time on each GPU. CUDA_VISIBLE_DEVICES chooses among the GPUs.
cores: all
rerun-incomplete: true
scheduler: greedy
