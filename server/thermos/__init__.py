"""The Thermos sidecar and command line."""
