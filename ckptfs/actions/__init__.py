"""What the commands do, over the store and the mount."""
