"""Recall, forgetting and handoff: the right context within a token budget."""
