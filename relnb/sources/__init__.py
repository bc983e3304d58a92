"""Where tables come from. Every source is a `Connection` that yields pages."""
