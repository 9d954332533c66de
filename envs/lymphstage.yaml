# The libraries that jobs import, for `--sdm conda`. Snakemake is not on conda-forge, and comes with `pip install .`.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pytorch>=2.11
  - torchvision
  # The image libraries come as wheels, which bring their own codecs, and so are the same as outside conda.
  - pip:
      - czifile>=2026.12.12
      - defusedxml>=0.7
      - h5py>=3.11
      - huggingface-hub>=0.30
      - imagecodecs>=2026.10.10
      - jinja2>=3.1
      - matplotlib>=3.10
      - opencv-python-headless>=4.10
      - openslide-bin>=4.0
      - openslide-python>=1.4
      - pandas>=3.0
      - pydantic>=2.8
      - pydicom>=3.0
      - pyisyntax>=0.1.7
      - pyyaml>=6.0
      - safetensors>=0.4
      - scikit-learn>=1.6
      - shapely>=2.1
      - simplejpeg>=1.8
      - tifffile>=2024.8
      - timm>=1.0
      - transformers>=5.0
