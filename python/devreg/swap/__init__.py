"""devreg-swap: puts devreg into a host's source tree, takes it out again, and checks what was built.

It runs on the hosts' build machines, so it needs only Python 3.7 and its standard library.
"""
