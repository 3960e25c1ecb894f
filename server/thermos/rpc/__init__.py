"""The JSON-RPC front door. The only importer of pygls."""
