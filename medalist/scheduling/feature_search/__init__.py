"""The proposers that search for features, and that try an outside data set."""
