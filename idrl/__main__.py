"""`python -m idrl` is the `idrl` command."""

from idrl.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
