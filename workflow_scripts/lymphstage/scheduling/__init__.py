"""Which tasks are out of date, why, and how they are packed into jobs. No torch, no OpenSlide, no Snakemake."""
