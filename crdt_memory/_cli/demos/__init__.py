"""`crdt-memory demo`: real agents in real processes. Every line it prints is a result."""
