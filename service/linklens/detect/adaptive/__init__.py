"""The adaptive method: a view of each link, and a view of the network."""
