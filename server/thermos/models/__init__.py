"""Profiles, and what is known about each model: quirks and prices, as data."""
