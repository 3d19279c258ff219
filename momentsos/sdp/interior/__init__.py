"""The primal-dual interior-point solver."""
