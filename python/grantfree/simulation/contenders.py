"""The receivers of a simulation, the library's and the user's, behind one interface."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .. import _arguments
from ..model import Model
from ..pilots import Pilots
from ..receiver import Receiver, algorithm_named
from ..scenarios import Scenario, keys
from . import functions, user_receiver
from .grid import dotted
from .scoring import Answer, same_choices
from .sources import Batch

# The options of a `Receiver`, or the user's "function" and perhaps a "threshold" on its scores.
# Either may have a "model" that it believes in place of the simulation's.
type Contender = dict[str, Any]

MAX_RECEIVERS = 1000
_BOUND = "known_activity"
_DECISION_RULES = ("threshold", "false_alarm")


def tables(receivers: Any) -> dict[str, dict[str, Any]]:
    """A table by name, from an algorithm, a function or a table, or a list or mapping of them."""
    if not isinstance(receivers, Mapping):
        listed = receivers if isinstance(receivers, list | tuple) else [receivers]
        receivers = {_name(item): item for item in listed}
        if len(receivers) < len(listed):
            raise ValueError("receivers have the same name; pass a dictionary that names each")
    _arguments.count("the number of receivers", len(receivers), MAX_RECEIVERS)
    found = {}
    for name, given in receivers.items():
        with _arguments.about(f"receivers.{name}"):
            found[str(name)] = _table(given)
    return found


def resolved(table: Mapping[str, Any], common: Mapping[str, Any], model: Model) -> Contender:
    """A receiver's own table, checked and on top of the options that are `common` to all."""
    own = dict(table)
    believed = {"model": _believed(own.pop("model"), model)} if "model" in own else {}
    return (_function if "function" in own else _options)(own, common) | believed


def record(contender: Contender) -> dict[str, Any]:
    """What the results keep of it."""
    return contender | functions.record(contender["function"]) if is_users(contender) else contender


def is_users(contender: Contender) -> bool:
    return "function" in contender


def is_bound(contender: Contender) -> bool:
    """Whether it is told who is active, and so never errs."""
    return not is_users(contender) and contender.get("algorithm") == _BOUND


def learns_across_slots(contender: Contender) -> bool:
    learn = str(contender.get("learn", ()))
    return "gain" in learn or "covariance" in learn


def set_up(contender: Contender, true_model: Model, pilots: Pilots) -> Callable[[Batch], Answer]:
    options = dict(contender)
    model = options.pop("model", true_model)
    if is_users(contender):
        threshold = options.get("threshold")
        return partial(user_receiver.answer, options["function"], threshold, model, pilots)
    if is_bound(contender):
        if model.choices > 1 and not same_choices(model, true_model):
            raise ValueError("is told the choices, so its model must have those of the simulation")
        return partial(_bound, Receiver(model, pilots), model.choices > 1)
    receiver, found = Receiver(model, pilots, **options), None

    def receive(batch: Batch) -> Answer:
        nonlocal found
        fits = found is not None and found.active.shape == batch.active.shape
        found = receiver(batch.received, out=found if fits else None)
        return Answer(
            found.active,
            found.reported,
            found._reported_means(),
            found.llr,
            found.probability,
            found.choice if model.choices > 1 else None,
            len(found.active) - int(np.count_nonzero(found.converged)),
            int(np.count_nonzero(found.mismatch)),
            int(np.sum(found.iterations)),
        )

    return receive


def _name(item: Any) -> str:
    if isinstance(item, Mapping):
        item = item.get("function", item.get("algorithm", "auto"))
    return item if isinstance(item, str) else functions.name(item)


def _table(given: Any) -> dict[str, Any]:
    if isinstance(given, Receiver):
        raise ValueError("a Receiver is tied to its pilots; pass a dictionary of its options")
    if callable(given):
        return {"function": given}
    return {"algorithm": given} if isinstance(given, str) else dict(keys.as_table(given))


def _believed(given: Any, model: Model) -> Model:
    """A model, changes to the simulation's, or a function of it."""
    with _arguments.about("model"):
        if isinstance(given, Mapping):
            given = Scenario.of(model).replace(dotted(given)).model
        elif callable(given):
            given = given(model)
        if not isinstance(given, Model):
            raise ValueError(
                f"got a {type(given).__name__}; expected a Model, a dictionary of changes, "
                "or a function from the simulation's model to a Model"
            )
        for size in ("devices", "antennas", "pilot_length"):
            if getattr(given, size) != getattr(model, size):
                raise ValueError(
                    f"{size} is {getattr(given, size)}; expected the simulation's, "
                    f"{getattr(model, size)}. A dictionary of changes follows a sweep"
                )
    return given


def _function(own: dict[str, Any], common: Mapping[str, Any]) -> Contender:
    """A rule for deciding that the function does not take as a parameter goes to its scores."""
    taken = functions.parameters(own["function"])
    stated = own if any(key in own for key in _DECISION_RULES) else common
    rule = {key: stated[key] for key in _DECISION_RULES if key in stated and key not in taken}
    if rule.get("false_alarm") is not None:
        raise ValueError(
            "false_alarm cannot apply to a function, whose scores have no known law; set it among "
            "the options of the other receivers only, and read missed_detection_at(rate)"
        )
    table = {key: value for key, value in own.items() if key not in rule}
    kept = {key: value for key, value in rule.items() if value is not None}
    return {"function": functions.bound(table, user_receiver.SUPPLIED), **kept}


def _options(own: dict[str, Any], common: Mapping[str, Any]) -> Contender:
    keys.check_table("receiver", own)
    document = {"receiver": dict(common)}
    for key, value in own.items():
        document = keys.changed(document, key, value)
    options: Contender = document["receiver"]
    if name := options.get("algorithm"):
        options["algorithm"] = _BOUND if str(name).lower() == _BOUND else algorithm_named(name)
    return options


def _bound(receiver: Receiver, chooses: bool, batch: Batch) -> Answer:
    choice = None
    if chooses:
        if batch.choice is None:
            raise ValueError("is told the choices, but the source gives no signal that shows them")
        choice = np.zeros(batch.active.shape, np.int64)
        choice[batch.active] = batch.choice
    estimates = [
        receiver.known_activity(block, active, None if choice is None else choice[slot])[active]
        for slot, (block, active) in enumerate(zip(batch.received, batch.active, strict=True))
    ]
    return Answer(batch.active, batch.active, np.concatenate(estimates), choice=choice)
