"""Bytes from outside become samples, and samples become windows."""
