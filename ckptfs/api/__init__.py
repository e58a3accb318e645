"""The parts of `ckptfs.Workspace`, one module per area."""
