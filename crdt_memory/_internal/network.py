"""Checks of an invite and of a relay's address. Importing this loads the network stack."""

from crdt_memory._net.invites import parse_invite
from crdt_memory._net.relay import check as check_relay

__all__ = ["check_relay", "parse_invite"]
