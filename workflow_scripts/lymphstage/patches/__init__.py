"""From slides to training batches."""
