"""The commands, one module per area. `ckptfs.cli.table` says which is where."""
