"""Questions about networks, stated as polynomial problems."""
