"""Samples of counters and gauges become windows of rates."""
