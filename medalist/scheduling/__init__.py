"""Deciding what to fit next."""
