"""Checks the kernels of released libraries, unchanged. docs/libraries.md has the method and the results."""
