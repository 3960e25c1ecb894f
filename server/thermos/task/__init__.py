"""Tasks: the request-and-tools loop and everything that a front door can ask of one."""
