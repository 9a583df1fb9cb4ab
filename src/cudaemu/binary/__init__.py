"""Finds the PTX in the files that NVIDIA's tools make. Machine code is never read."""
