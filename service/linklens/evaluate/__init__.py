"""Backtests, synthetic traffic and reports."""
