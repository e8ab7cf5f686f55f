"""`idrl search`: tunes hyperparameters on the user's data."""

from idrl.cli.arguments import Commands


def add_to(commands: Commands) -> None:
    pass
