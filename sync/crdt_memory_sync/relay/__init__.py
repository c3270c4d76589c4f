"""Store-and-forward through one stream of sealed frames that every agent reads.

`Courier` is the protocol, and does no I/O. `driver` runs it against NATS JetStream.
"""
