"""Fitting a model on each split."""
