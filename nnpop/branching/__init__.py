"""Branch and bound with linear bounds, on the core's tree: splitting the inputs or the neurons."""
