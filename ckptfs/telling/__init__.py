"""Telling agents and the person what was destroyed. The recorder answers their hooks from here."""
