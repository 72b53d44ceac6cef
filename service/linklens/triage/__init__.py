"""Learns which incidents belong together, and which of them matter to the operator."""
