"""Neural networks for tables, on PyTorch. Only `learners` may be imported without importing PyTorch."""
