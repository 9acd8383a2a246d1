"""The receivers of a simulation, the library's and the user's, behind one interface."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from ..draws import Slot
from ..model import Model
from ..receiver import Receiver
from ..scenarios import keys
from .tally import Answer

# The options of a `Receiver`, or the user's function of (received, pilots, model).
Contender: TypeAlias = dict[str, Any] | Callable[..., Any]


def named(receivers: Any, common: Mapping[str, Any]) -> dict[str, Contender]:
    """An algorithm, a function, a list of them, or a mapping from names to them or to options."""
    if receivers is None:
        receivers = common.get("algorithm", "auto")
    if not isinstance(receivers, Mapping):
        listed = receivers if isinstance(receivers, list | tuple) else [receivers]
        receivers = {_name(item): item for item in listed}
        if len(receivers) < len(listed):
            raise ValueError("receivers have the same name; pass a dictionary that names each")
    _arguments.count("the number of receivers", len(receivers), 1000)
    contenders: dict[str, Contender] = {}
    for name, given in receivers.items():
        with _arguments.about(f"receivers.{name}"):
            contenders[str(name)] = _function(given) if callable(given) else _options(given, common)
    return contenders


def is_bound(contender: Contender) -> bool:
    """Whether it is told who is active, and so never errs."""
    return not callable(contender) and contender.get("algorithm") == "known_activity"


def learns_across_slots(contender: Contender) -> bool:
    learn = () if callable(contender) else contender.get("learn", ())
    return "gain" in str(learn) or "covariance" in str(learn)


def set_up(contender: Contender, model: Model, pilots: NDArray[Any]) -> Callable[[Slot], Answer]:
    if callable(contender):
        shared = pilots.view()
        shared.flags.writeable = False
        return partial(_call_user, contender, model, shared)
    if is_bound(contender):
        return partial(_bound, Receiver(model, pilots))
    receiver, found = Receiver(model, pilots, **contender), None

    def receive(batch: Slot) -> Answer:
        nonlocal found
        fits = found is not None and found.active.shape == batch.active.shape
        found = receiver(batch.received, out=found if fits else None)
        return Answer(
            found.active,
            found.posterior_mean,
            len(found.active) - int(np.count_nonzero(found.converged)),
            int(np.count_nonzero(found.mismatch)),
            int(np.sum(found.iterations)),
        )

    return receive


def fingerprint(function: Any) -> list[Any]:
    """Tells a function from an edited one: its code, and the plain values that it uses."""
    import hashlib

    def plain(value: Any) -> Any:
        return value if isinstance(value, int | float | str) else type(value).__name__

    if isinstance(function, partial):
        bound = [*function.args, *(part for item in function.keywords.items() for part in item)]
        return [fingerprint(function.func), *map(plain, bound)]
    if inspect.isfunction(function):
        code, used = function.__code__, inspect.getclosurevars(function)
        values = [*code.co_consts, *(function.__defaults__ or ())]
        values += [value for _, value in sorted({**used.globals, **used.nonlocals}.items())]
        digest = hashlib.sha256(code.co_code + " ".join(code.co_names).encode()).hexdigest()
        return [function.__name__, digest[:16], *map(plain, values)]
    owner = getattr(function, "__self__", function)
    return [_name(function), *map(plain, getattr(owner, "__dict__", {}).values())]


def _name(item: Any) -> str:
    if isinstance(item, Mapping):
        return str(item.get("algorithm", "auto"))
    item = item.func if isinstance(item, partial) else item
    return item if isinstance(item, str) else getattr(item, "__name__", type(item).__name__)


def _function(given: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(given, Receiver):
        raise ValueError("a Receiver is tied to its pilots; pass a dictionary of its options")
    try:
        inspect.signature(given).bind("received", "pilots", "model")
    except TypeError as error:
        raise ValueError(f"expected a function of (received, pilots, model): {error}") from error
    except ValueError:
        pass  # Compiled functions may have no signature.
    return given


def _options(given: Any, common: Mapping[str, Any]) -> dict[str, Any]:
    own = {"algorithm": given} if isinstance(given, str) else given
    keys.check_table("receiver", own)
    document = {"receiver": dict(common)}
    for key, value in own.items():
        document = keys.changed(document, key, value)
    return document["receiver"]


def _bound(receiver: Receiver, batch: Slot) -> Answer:
    estimates = map(receiver.known_activity, batch.received, batch.active)
    return Answer(batch.active, np.array(list(estimates), order="C"))


def _call_user(function: Any, model: Model, pilots: NDArray[Any], batch: Slot) -> Answer:
    active = np.empty_like(batch.active)
    estimates: Any = np.zeros((*active.shape, model.antennas), complex)
    unconverged = 0
    for index, received in enumerate(batch.received):
        found = function(received.copy(), pilots, model)
        if hasattr(found, "active"):
            found = found.active, found.posterior_mean, getattr(found, "converged", True)
        if not isinstance(found, tuple) or len(found) not in (2, 3):
            raise ValueError(f"returned a {type(found).__name__}; expected (active, estimate)")
        decisions, estimate, converged = (*found, True)[:3]
        _arguments.check_shape("active", np.shape(decisions), devices=model.devices)
        active[index] = decisions
        if not np.array_equal(active[index], np.ravel(decisions)):
            raise ValueError("active holds other values than 0 and 1; expected decisions")
        if estimate is None or estimates is None:
            estimates = None
        else:
            shape = {"devices": model.devices, "antennas": model.antennas}
            _arguments.check_shape("estimate", np.shape(estimate), **shape)
            if np.abs(estimate).max() < 1e30 * model.noise_variance**0.5:
                estimates[index] = estimate
            else:  # It diverged, perhaps to NaN: score the slot as if it had estimated zero.
                converged = False
        unconverged += not converged
    return Answer(active, estimates, unconverged)
