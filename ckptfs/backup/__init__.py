"""Keeping a whole store in a restic repository, and bringing it back on any machine."""
