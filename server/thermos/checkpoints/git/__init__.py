"""The private Git repository that holds the snapshots."""
