# What the jobs import. Snakemake and lymphstage itself come from `pip install .`.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.11
  - pip
