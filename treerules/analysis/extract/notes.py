"""The notes that mark extracted rules. `refit` and reports look for them."""

APPROXIMATE = "These rules approximate "
EXPECTED_COUNTS = "Their counts are the outcomes that it expects, not observed ones."
