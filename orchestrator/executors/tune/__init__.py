"""The executor that runs trials on Ray Tune. Only `local_ray` and `connection` load without Ray."""
