"""Feature search: candidates by the hundred, screened against a model's residuals."""
