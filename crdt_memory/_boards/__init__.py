"""Texts that agents edit together."""
