"""A network's log: what it adds up to, and how it is cached, replayed and shortened."""
