"""A private one-node Ray, kept in a process session and a temporary folder of its own.

`head.Head` is the owner's handle. It runs `keeper`, which starts Ray's processes and ends them when the owner
goes. Ray starts its Python processes through `launcher`, which has `fork_server` fork them ready-imported.
"""
