"""From declarations to verdicts: what to test, what it costs, and the reading itself."""
