"""The background processes, and the client that commands reach them with."""
