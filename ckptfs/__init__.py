"""A file system over your workspace that keeps every version of every file."""
