"""The statistics that both methods are built from."""
