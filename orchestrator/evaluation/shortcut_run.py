"""Calls a shortcut for some candidates, and works out what each output would have cost on its own."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from orchestrator.evaluation.shortcuts.base import FoldInputs, Predicted, Shortcut, Variants, is_count
from orchestrator.evaluation.steps import CandidateStep
from orchestrator.evaluation.stopwatch import Account, Times


class TimedOutput(NamedTuple):
    """What a shortcut gave for one candidate."""

    position: int
    output: Any
    times: Times
    #: By size, the outputs of the candidate's sub-models.
    sub_models: dict[int, Predicted]


def timed_outputs(
    shortcut: Shortcut, model: Any, candidates: Sequence[CandidateStep], inputs: FoldInputs, test_share: float
) -> Iterator[TimedOutput]:
    """The candidates' outputs, in any order. `test_share` of the scored rows are test rows."""
    variants = _variants(shortcut, candidates)
    outputs = _timed(shortcut, model, variants, inputs, test_share)
    sizes = dict(enumerate(candidates[0].sub_model_sizes, start=len(candidates)))
    if not sizes:
        return outputs
    found = list(outputs)  # The sub-models go into the first candidate's result, so all are needed at once.
    sub_models = {sizes[each.position]: each.output for each in found if each.position in sizes}
    return (
        each._replace(sub_models=sub_models) if each.position == 0 else each
        for each in found
        if each.position not in sizes
    )


def _variants(shortcut: Shortcut, candidates: Sequence[CandidateStep]) -> list[dict[str, Any]]:
    """Each candidate's values for the shortcut's parameters, and then those of the first one's sub-models."""
    template = candidates[0].step.template
    variants = [
        {name: candidate.step.params.get(name, getattr(template, name, None)) for name in shortcut.axes}
        for candidate in candidates
    ]
    if parameter := shortcut.sub_model_parameter:
        variants += [variants[0] | {parameter: size} for size in candidates[0].sub_model_sizes]
    return variants


def _timed(
    shortcut: Shortcut, model: Any, variants: Variants, inputs: FoldInputs, test_share: float
) -> Iterator[TimedOutput]:
    """Time that the shortcut does not mark is shared before the first output, and is each later one's own."""
    own: Account = "own score" if shortcut.lazy else "own fit"
    shared: Account = "shared score" if shortcut.lazy else "shared fit"
    unmarked = own if shortcut.uses_cache else shared
    fit_shares = _fit_shares(shortcut, variants)
    outputs = shortcut.share(model, variants, inputs)
    while True:
        with inputs.stopwatch.charging(unmarked):
            position, output = next(outputs, (0, None))
        if output is None:
            return
        yield TimedOutput(position, output, inputs.stopwatch.take(fit_shares[position], test_share), {})
        unmarked = own


def _fit_shares(shortcut: Shortcut, variants: Variants) -> list[float]:
    """How much of the shared fit each variant would have needed on its own, judged by its size."""
    if shortcut.lazy or not shortcut.sub_model_parameter:
        return [1.0] * len(variants)
    sizes = [variant[shortcut.sub_model_parameter] for variant in variants]
    largest = max(filter(is_count, sizes), default=1)
    return [int(size) / int(largest) if is_count(size) else 1.0 for size in sizes]
