"""Runs one target of `parsers` under libFuzzer. Coverage needs the imports to come after this."""

import sys

import atheris

with atheris.instrument_imports(include=["crdt_memory_integrity", "crdt_memory_sync"]):
    from crdt_memory._store import delta
    from tests.fuzzing import parsers

for function in (delta.decode_version, delta._split, delta.apply_delta):
    atheris.instrument_func(function)

atheris.Setup([sys.argv[0], *sys.argv[2:]], parsers.TARGETS[sys.argv[1]][0])
atheris.Fuzz()
