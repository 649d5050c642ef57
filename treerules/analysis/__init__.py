"""Work that compares a model with data, with another model or with its own outputs."""
