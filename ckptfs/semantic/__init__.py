"""What code means: its structure, its dependencies, and how a change affects them."""
