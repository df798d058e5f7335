"""The sections about the data, which need no model."""
