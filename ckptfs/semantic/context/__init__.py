"""Finding the files, symbols, changes and prompts that matter for a question."""
