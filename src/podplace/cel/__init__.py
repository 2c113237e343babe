"""Compile policies to Kubernetes' built-in admission policies.

This is the one second implementation of the merge, and its modules follow those of `merge`. The
policies become data, and the same CEL serves any of them. CEL has no functions and no loop that
carries a state, so Python functions write the shared code and `syntax.fold` unrolls the loops.
"""
