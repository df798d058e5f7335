"""A Gaussian process with a learnt kernel."""
