"""Fitting a detector, and protecting what it has learnt."""
