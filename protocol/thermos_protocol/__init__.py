"""The JSON-RPC protocol between the sidecar and its clients, defined once."""
