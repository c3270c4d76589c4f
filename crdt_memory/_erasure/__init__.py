"""Erasure: choosing what goes, and reporting what is left to do."""
