# Seven experiments on the mosaic cohort, with a training budget for two CPU cores. See docs/benchmarks.md.
# The settings were chosen on the val slides. Whatever is not set here has the paper's value.
slides: mosaic/slides.csv
results: results

seeds: [0, 1, 2]

# Those that start from nothing draw 3,200 patches from each of their datasets.
experiments:
  specialized_1: {datasets: [breast], training: {epoch_patches: 3200}}
  specialized_2: {datasets: [colon], training: {epoch_patches: 3200}}
  generic_1: {datasets: [breast, colon], training: {epoch_patches: 6400}}
  extended_1:
    datasets: [breast, colon]
    init: specialized_1
    training: {epoch_patches: 1280, learning_rate: 5.0e-4}
  transferred_1:
    datasets: [colon]
    init: specialized_1
    training: {epoch_patches: 640, learning_rate: 5.0e-4}
  adapted_1:
    datasets: [colon]
    init: specialized_1
    ewc: [specialized_1]
    # EWC holds the weights but not the batch-norm statistics, and colon's statistics alone undo the breast detector.
    training: {epoch_patches: 640, learning_rate: 5.0e-4, batch_norm_momentum: 0}
  retained_1:
    datasets: [colon]
    init: specialized_1
    retain: true
    # Its steps are small, so it needs more of them.
    training: {epoch_patches: 2560, learning_rate: 1.0e-3}

# A quarter of the paper's filters, at the pixel size that the breast patches really have.
network: {spacing_um: 1.0, stem_filters: 16, bottleneck_filters: 16, growth_filters: 8}

# One epoch of dense training: so few validation patches could not choose among several.
training:
  crop_px: 407
  batch_size: 8
  max_epochs: 1
  validation_patches: 16
  schedule: cosine
  learning_rate: 5.0e-3
  tumour_share: 0.4
  batch_norm_momentum: 0.05

# The paper's ranges need more steps than this budget has.
augmentation:
  scale: [0.9, 1.1]
  hue: 0.03
  saturation: 0.15
  brightness: 0.1
  contrast: [0.85, 1.15]
  noise: 0.02
  blur_px: 0.5

fisher: {patches: 256}
inference: {orientations: 1}

# One thread each, so that two jobs run at a time.
resources: {training_threads: 1, map_threads: 1}
