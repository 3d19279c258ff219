"""The arithmetics in which a certificate can be checked. Naming one loads no checker."""

ARITHMETICS = ("auto", "exact", "floating")
