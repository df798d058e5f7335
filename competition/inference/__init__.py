"""Working out what the tables mean: ids, targets, the task and each column's kind."""
