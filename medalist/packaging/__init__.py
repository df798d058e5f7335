"""Scoring new rows with the submission's fitted models, here or from a package. This file imports nothing."""
