"""The config, the slide sheet and the plan made of them. Imports neither torch nor OpenSlide."""
