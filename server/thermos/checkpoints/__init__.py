"""Snapshots of a workspace's files, and the way back to them."""
