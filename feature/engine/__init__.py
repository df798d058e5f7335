"""Computing, caching and assembling features."""
