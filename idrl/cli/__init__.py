"""The `idrl` command: one file for each subcommand."""
