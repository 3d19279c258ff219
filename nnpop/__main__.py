"""Where the `nnpop` command starts."""

from momentsos.launch import launch


def main() -> None:
    """Run the command with the process's arguments."""
    launch("nnpop.cli")


if __name__ == "__main__":
    main()
