"""A simulated day of a person and two agents, checked against a model of who wrote what."""
