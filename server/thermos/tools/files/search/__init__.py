"""The search tool, over ripgrep or a stand-in for it."""
