"""The public functions. Each takes anything that `load` takes."""
