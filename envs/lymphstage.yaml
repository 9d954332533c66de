# The libraries that jobs import, for `--sdm conda`. Snakemake is not on conda-forge, and comes with `pip install .`.
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - defusedxml
  - h5py
  - imagecodecs
  - jinja2
  - matplotlib-base
  - numpy>=2
  - openslide-python>=1.4
  - py-opencv
  - pydantic>=2.8
  - pydicom
  - pytorch>=2.11
  - pyyaml
  - safetensors
  - scikit-learn>=1.6
  - scipy
  - shapely>=2.1
  - skops>=0.13
  - tifffile
