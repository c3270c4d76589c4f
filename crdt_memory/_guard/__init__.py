"""The defence against poisoning: lessons, alerts, quarantine orders and action checks."""
