"""Keys, entries, ops and authority: the rules that make a log trustworthy. Pure: no I/O.

This package is private to crdt-memory. docs/format.md specifies what it checks.
"""
