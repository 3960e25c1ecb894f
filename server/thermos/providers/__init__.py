"""One adapter per API format. The only importers of the providers' SDKs."""
