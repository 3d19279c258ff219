"""Networks, monDEQs, their activations, sets of inputs and properties."""
