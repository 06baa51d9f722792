"""The command line: options and terminal output. Each command calls the workflow of the same name."""
