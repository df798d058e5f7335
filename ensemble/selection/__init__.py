"""Bagged greedy ensemble selection."""
