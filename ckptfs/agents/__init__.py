"""Coding agents: their hooks, their settings and their transcripts."""

AGENTS = ("claude", "codex", "gemini", "cursor", "opencode")
