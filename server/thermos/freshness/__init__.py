"""Notices when the prompt's inputs change. It never rebuilds or stores anything."""
