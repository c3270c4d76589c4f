"""Beliefs as a graph, and its file formats."""
