"""Named queries on the fold's tables, one module for each area."""
