"""Jinja templates for generated source."""
