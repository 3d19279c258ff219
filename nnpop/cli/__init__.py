"""The `nnpop` command."""
