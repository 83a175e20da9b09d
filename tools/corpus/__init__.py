"""Checks the kernels of released libraries, unchanged. corpus/README.md has the method and the results."""
