"""Named queries on the fold's tables, one module for each area. Call them inside a transaction.

No code outside `_store` writes SQL on those tables. A query that returns ops has judged neither
scope nor quarantine, and says so: its name starts with `unjudged`. Pass them through a `Lens`
before they reach a view.
"""
