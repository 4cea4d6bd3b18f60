"""Multi-layer perceptrons."""

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model


def mlp(model: Model, data: Data) -> Dimensions:
    """Plain SGD diverges at steps that Adam takes well, and L-BFGS has no step to set."""
    layers = [(32,), (100,), (64, 64)]
    if data.width <= 5000:
        layers += [(256,), (128, 128)]
    space = model.unless_set("hidden_layer_sizes", layers) | model.log("alpha", 1e-5, 10)
    if model["solver"] == "adam":
        space |= model.log("learning_rate_init", 3e-4, 3e-2)
    elif model["solver"] == "sgd":
        space |= model.log("learning_rate_init", 1e-4, 0.1 if model.is_classifier else 1e-3)
    return space | model.unless_set("activation", ["relu", "tanh"])
