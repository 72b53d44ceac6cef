"""Reads for the API and the charts. They come from the store, so every replica gives the same answer."""
