"""Reading, writing and running git."""
