"""The executor that runs trials on Ray Tune.

`executor` is the entry point. It gets a Ray from `connection`, which may start a `local_ray`, and runs an
`experiment` on it. That asks `trials` what to do next, and its actors run `trainable`. `cluster` reads the
state of the nodes, and `worker_setup` configures and checks new workers.

Only `executor`, `connection` and `local_ray` can be imported without importing Ray.
"""
