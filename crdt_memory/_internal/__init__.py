"""What the CLI, the MCP server and the HTTP API need beyond the public API, one module a job.

They import nothing else that is private, and import-linter checks it. A function here takes a
`Memory` or a `View`, and returns records and plain values: never a lens, an op or the database.
This file imports nothing, so that a command loads only the modules that it uses.
"""
