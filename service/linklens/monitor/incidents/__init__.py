"""Alarms become incidents, and incidents form families."""
