"""Where the `momentsos` command starts."""

from momentsos.runtime.launch import launch


def main() -> None:
    """Run the command with the process's arguments."""
    launch("momentsos.cli.main")


if __name__ == "__main__":
    main()
