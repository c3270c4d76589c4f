"""One replica's log on SQLite, and the fold that turns its entries into ops, links and validity."""
