"""Measurements of the real sidecar. Run them with `python3 dev.py bench [NAME...]`."""
