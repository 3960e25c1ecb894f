"""The frozen prompt: what goes into it, how it is rendered and when it is rebuilt."""
