"""Runs operations on many networks at once, and the work that no request asks for."""
