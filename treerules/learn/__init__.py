"""Learners. None of them imports scikit-learn, so the command line starts quickly."""
