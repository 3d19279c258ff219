"""The kinds of proof in a certificate. Each holds plain arrays, and verifies them with no search."""
