"""The floating-point checker. It encloses every rounding error, and trusts no solver."""
