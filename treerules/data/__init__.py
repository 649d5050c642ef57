"""Tables in memory and in files, and how they become a matrix."""
