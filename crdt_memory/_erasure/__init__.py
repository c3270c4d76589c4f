"""Erasure: choosing what goes, what must stay dead, and what is left to do."""
