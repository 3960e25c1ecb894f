"""The tools, their executor and approvals."""
