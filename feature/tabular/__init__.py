"""Features of numbers and categories."""
