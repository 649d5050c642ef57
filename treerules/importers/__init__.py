"""Readers for the models of other libraries."""
