"""The rule language: writing it, reading it and checking it."""
