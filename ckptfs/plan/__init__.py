"""Making, applying and recovering a plan of file changes: what restore, undo and merge share."""
