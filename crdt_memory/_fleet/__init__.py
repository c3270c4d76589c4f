"""Running a fleet: its members and its policy."""
