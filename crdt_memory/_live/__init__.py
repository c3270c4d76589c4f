"""Watching a view for changes, and its verbs in awaitable form."""
