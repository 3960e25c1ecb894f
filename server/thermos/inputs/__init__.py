"""Reads what users configure: rules, skills, workflows, Profiles, settings."""
