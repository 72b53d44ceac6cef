"""Commands that read and change a network of a running service."""
