"""Streaming anomaly detection for the traffic on all links of a network."""
