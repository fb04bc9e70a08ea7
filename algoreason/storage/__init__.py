"""The HDF5 file. docs/format.md is its specification."""
