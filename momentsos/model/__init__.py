"""Problems, and the data types of results, moments and certificates."""
