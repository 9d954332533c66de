"""FROC, AUC, kappa and the shares that a clinical reader asks for, with their intervals."""
