"""Other forms of a program, each with the way back for its solution."""
