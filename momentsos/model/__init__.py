"""Problems and their constraints, points and moments, and the measure of a gap."""
