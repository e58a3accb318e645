"""What the page and the editor share, so that both show the same and act on what they showed."""
