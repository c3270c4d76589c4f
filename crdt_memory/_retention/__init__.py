"""Compaction: signing checkpoints, and giving the disk back. The rule is in `_model.retention`."""
