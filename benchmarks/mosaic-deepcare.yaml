# The method of Xiao et al. on the mosaic cohort, with a budget for two CPU cores. See docs/benchmarks.md.
# As in the paper, a second training strengthens the negatives that the first takes for tumour.
slides: mosaic/slides.csv
results: results

experiments:
  first_pass: {datasets: [breast]}
  deepcare: {datasets: [breast], init: first_pass, hard_negatives: first_pass, training: {epoch_patches: 6400}}

network: {architecture: timm/resnet18.a1_in1k, spacing_um: 1.0, input_px: 64, step_px: 32, normalise_stain: true}
augmentation: {rotate: true, shift_px: 4, scale: [0.9, 1.1], hue: 0.05, noise: 0.02, blur_px: 0.7}
training:
  label: area
  drop_white: true
  optimiser: rmsprop
  rmsprop_momentum: 0.9
  rmsprop_epsilon: 1.0e-6
  learning_rate: 5.0e-5
  schedule: cosine
  max_epochs: 1
  epoch_patches: 24000
  validation_patches: 1000
  tumour_share: 0.4
fisher: {patches: 128}
inference: {orientations: 1}
stager:
  method: two_stage
  architecture: timm/vgg16.tv_in1k
  frozen_convolutions: true
  epochs: 5
  trees: 500
  features_per_split: 64
  min_samples_split: 5
resources: {training_threads: 1, map_threads: 1}
