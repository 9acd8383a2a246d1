"""A scenario with what only Python can add to it, and how a setting finds its place in them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .. import _arguments
from ..model import FLAT
from ..scenarios import Scenario, keys
from . import contenders, functions

_FUNCTIONS = ("source", "receivers")


@dataclass(frozen=True)
class Settings:
    """A bare name goes to the scenario if it is a key, and to each function that takes it."""

    scenario: Scenario
    source: dict[str, Any] | None = None  # A table, as `functions` describes it.
    channel_gain_db: float = 0.0
    given: dict[str, Any] = field(default_factory=dict)  # By name, for the functions.
    unplaced: tuple[str, ...] = ()  # Names that only a function can give a meaning to.

    @classmethod
    def built(
        cls, build: Callable[..., Any], swept: dict[str, Any], fixed: dict[str, Any]
    ) -> Settings:
        """With a model from `build`, which gets the swept parameters that are meant for it."""
        changes = fixed | swept
        receivers = contenders.tables(changes.get("receivers") or "auto")
        tables = [_table(changes.get("source")) or {}, *receivers.values()]
        elsewhere = {*_FUNCTIONS, *_parameters(tables)}
        names = functions.parameters(build, supplied=0)
        if functions.takes_any_keyword(build):
            names += [name for name in swept if name.partition(".")[0] not in elsewhere]
        taken = {name: value for name, value in swept.items() if name in names}
        others = {name: value for name, value in swept.items() if name not in names}
        return cls(Scenario.of(build(**taken)), given=taken).replace(fixed | others)

    def replace(self, changes: Mapping[str, Any]) -> Settings:
        settings = self
        # The functions come first, since dotted names lead into them.
        for name in sorted(changes, key=lambda name: name not in _FUNCTIONS):
            settings = settings._changed(name, changes[name])
        return settings

    def check_names(self) -> None:
        own = [*self._own_parameters(), *keys.of_signature(self.scenario.document)]
        known = dict.fromkeys([*own, "source", *keys.every_key()])
        for name in self.unplaced:
            _arguments.choice("parameter", name, known)

    def receivers(self) -> dict[str, dict[str, Any]]:
        document = self.scenario.document
        default = document.get("receiver", {}).get("algorithm", "auto")
        return contenders.tables(document.get("receivers", default))

    def completed(self, table: dict[str, Any]) -> dict[str, Any]:
        """A table with the settings that its function, if it has one, takes as parameters."""
        function = table.get("function")
        shared = self.scenario.document.get("receiver", {}) | self.given
        # What is meant for the library does not undo a value that the user has bound.
        fixed = filter(self._is_key, function.keywords) if isinstance(function, partial) else ()
        taken = set(_parameters([table])).difference(fixed)
        return {name: value for name, value in shared.items() if name in taken} | table

    def _is_key(self, name: str) -> bool:
        document = self.scenario.document
        # A function's `paths` or `grid` is not the model's, unless the scenario has that key too.
        if name in FLAT and name not in document and name in self._own_parameters():
            return False
        try:
            keys.path_of(name, document)
        except ValueError:
            return False
        return True

    def _own_parameters(self) -> list[str]:
        return _parameters([self.source or {}, *self.receivers().values()])

    def _changed(self, name: str, value: Any) -> Settings:
        head, _, rest = name.partition(".")
        if name == "channel_gain_db":
            return replace(self, channel_gain_db=_arguments.within(name, value, -500, 500))
        if head == "source":
            source = {**(self.source or {}), rest: value} if rest else _table(value)
            return replace(self, source=source)
        scenario, given = self.scenario, self.given | {name: value}
        if not self._is_key(name):
            return replace(self, given=given, unplaced=(*self.unplaced, name))
        if head == "receivers" and rest and "receivers" in scenario.document:
            scenario = scenario.replace(receivers=self.receivers())
        return replace(self, scenario=scenario.replace({name: value}), given=given)


def _table(source: Any) -> dict[str, Any] | None:
    if source is None:
        return None
    return dict(source) if isinstance(source, Mapping) else {"function": source}


def _parameters(tables: Iterable[Mapping[str, Any]]) -> list[str]:
    given = [table["function"] for table in tables if "function" in table]
    return [name for function in given for name in functions.parameters(function)]
