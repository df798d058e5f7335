"""Stored trials: their records, predictions and exchange."""
