"""Random interleavings of writers, kills and undos over real databases."""
