"""One module per job, so that each imports only what it needs. A job opens the files, and makes one call."""
