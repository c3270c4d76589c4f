"""Running a fleet: its members, its policy, and erasure."""
