"""Run a sweep file as a job on a Ray cluster, with no disk shared between the machines.

`control` does the commands' work. It sends an `upload` through the `client`; `on_head` runs there, and
publishes the results in chunks, which are unpacked into the local `folder`.
"""
