"""Proved bounds on a network's Jacobian, for many cases at once.

Stage k gives a_k = sum over signals j of W_kj v_j + b_k, and v_(k+1) = f(a_k). For an output's
gradient g_j by signal j, the chain rule runs the other way:

    g_j = sum over stages k of W_kj' h_k,        h_k = d_k g_(k+1),        d_k = f'(a_k),

where the last h marks the output. Linear bounds are carried through both recurrences, after Shi
and others (2022). Along almost all of any segment, a neuron that sits at a kink does not change, so
it may be given the slope of either side. That is why cases may share their boundaries.

Arrays have the neurons on their first axis, the cases on the second, and targets on the third.
"""
