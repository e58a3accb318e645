"""The page and the editor, held against `ckptfs diff` and their own previews on simulated days."""
