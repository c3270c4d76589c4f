"""`python -m crdt_memory` is the `crdt-memory` command."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
