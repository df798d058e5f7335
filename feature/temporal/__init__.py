"""Features of dates and time series."""
