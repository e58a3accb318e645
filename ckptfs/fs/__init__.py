"""The file system that the kernel talks to: relay, live tree and `.checkpoints`."""
