"""Features from side tables."""
