"""`python -m treerules`."""

from treerules.cli.process import run

run()
