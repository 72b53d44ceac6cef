"""Names the flow, flood or outage behind an alarm, given the routing."""
