"""Runs each output."""
