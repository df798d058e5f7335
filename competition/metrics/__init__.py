"""Metrics, and the decoders that turn predictions into what a metric takes."""
