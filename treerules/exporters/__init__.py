"""Compilers from a model to SQL, Python, C, ONNX and DOT."""
