"""Search spaces and tuners."""
