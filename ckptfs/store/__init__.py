"""The history on disk: content, journal and checkpoints. Only this package holds its SQL."""
