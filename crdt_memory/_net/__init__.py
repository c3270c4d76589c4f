"""Gossip for a replica: its node, its peers and its invites."""
