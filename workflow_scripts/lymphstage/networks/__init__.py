"""The detector's architecture, its device and its files."""

import os

# Huge pages spare large tensors most of their page faults. PyTorch reads this switch at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
