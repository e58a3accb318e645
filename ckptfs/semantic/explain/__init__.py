"""What a change means: its symbols, its intent and its impact."""
