"""The timeline: a local page over `Workspace`."""
