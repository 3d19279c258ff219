"""Problems, their points and moments, and the measure of a gap."""
