"""FROC, AUC and kappa, with their intervals."""
