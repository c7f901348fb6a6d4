"""Run the command line as ``python -m truing``."""

from truing.cli.app import main

if __name__ == "__main__":
    main(prog_name="truing")
