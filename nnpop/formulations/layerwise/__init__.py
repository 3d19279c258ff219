"""LipSDP as a recursion, with one small matrix inequality for each layer.

Eliminating LipSDP's matrix block by block carries an ellipsoid of changes through the network
(Pauli, Gramlich and Allgower, 2024; Xu and Sivaranjani, 2024). Any multipliers that keep it
bounded prove a bound, and the best ones give the value of the SDP.
"""
