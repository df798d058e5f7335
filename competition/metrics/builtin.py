"""The former home of these names."""

from medalist.competition.metrics.names import METRICS, resolve_metric, usual_metric

__all__ = ["METRICS", "resolve_metric", "usual_metric"]
