"""Gossip between replicas: a protocol without I/O, and a trio node that drives it over TLS.

Start at `gossip.py`. Only `node`, `connection` and the relay's `jetstream` touch the network.
"""
