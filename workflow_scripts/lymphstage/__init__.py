"""Find lymph-node metastases in H&E whole-slide images, and stage patients."""
