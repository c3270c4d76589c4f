"""The scenario that `crdt-memory fuzz --retention` runs: fleets that compact, beside a twin.

fleet       A simulation in which days pass at once, over gossip or over deltas.
moves       Its steps: rewriting, staying away, compacting, and lying about it.
past        What one agent answered after each step, which `as_of` must repeat or refuse.
record      What each checkpoint's signer held and dropped, seen from outside.
twin        A replica that gets every entry and obeys no checkpoint, and how it may differ.
scenario    One seed's fleet, steps and checks.
"""
