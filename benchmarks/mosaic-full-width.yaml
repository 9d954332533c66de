# The paper's DenseNet at the paper's pixel size, briefly trained on the mosaic cohort. See docs/benchmarks.md.
slides: mosaic/slides.csv
results: results

experiments:
  full_width: {datasets: [breast]}

training:
  crop_px: 535
  batch_size: 4
  epoch_patches: 2400
  max_epochs: 1
  validation_patches: 16
  schedule: cosine
  learning_rate: 2.0e-3
  tumour_share: 0.4
  batch_norm_momentum: 0.05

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
