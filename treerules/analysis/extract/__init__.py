"""One small rule set that follows an ensemble."""
