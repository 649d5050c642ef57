"""The C exporter. `code.to_c` is its entry."""
