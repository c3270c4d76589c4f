"""Leases: who is working on what. The rule is in `_model/leases.py`."""
