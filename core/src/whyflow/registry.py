"""The registry of plugins, and of what they contribute."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, ValuesView
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, get_args

import attrs
import pluggy

from whyflow import structs
from whyflow.contracts import hooks
from whyflow.contracts.connectors import Connector
from whyflow.contracts.deferred import Deferred
from whyflow.contracts.engine import ServiceEngine
from whyflow.contracts.nodes import Explanation, NodeType, Reconciled
from whyflow.contracts.services import SecretProvider, Service, Trigger
from whyflow.contracts.store import StoreType
from whyflow.contracts.words import FailureCode, Hint
from whyflow.failures import Failure, Refused
from whyflow.installed import entry_points, load
from whyflow.settings import Settings
from whyflow.words import listing
from whyflow.workflow.definition import Effect, Workflow

T = TypeVar("T")
log = logging.getLogger("whyflow")

_CONTRIBUTIONS: dict[str, type] = {
    "whyflow_node_types": NodeType,
    "whyflow_connectors": Connector,
    "whyflow_triggers": Trigger,
    "whyflow_secret_providers": SecretProvider,
    "whyflow_stores": StoreType,
    "whyflow_services": Service,
    "whyflow_settings": type,
    "whyflow_failure_codes": FailureCode,
    "whyflow_hints": Hint,
}
_NAMES: dict[type, Callable[[Any], Iterable[str]]] = {
    NodeType: lambda each: [each.name],
    Connector: lambda each: [each.type],
    Trigger: lambda each: [each.kind],
    SecretProvider: lambda each: [each.name],
    StoreType: lambda each: each.schemes,
    Service: lambda each: [each.name],
    type: attrs.fields_dict,
}
_DEFERRABLE = (NodeType, Connector, Trigger)
_ANSWERS: dict[str, type] = {
    "whyflow_call_command": str,
    "whyflow_explain_condition": list,
    "whyflow_explain_failure": Explanation,
    "whyflow_reconcile_effect": Reconciled,
}
_HOOKS = [name for name in vars(hooks) if name.startswith("whyflow_")]
# The others are called one implementation at a time, so there is nothing for a wrapper to wrap.
_WRAPPABLE = ("whyflow_execute_node", "whyflow_idempotency_key")


@structs.define
class Plugin:
    """A plugin that was found. One with an `error` contributes nothing. `target` is its entry point's."""

    name: str
    target: str | None = None
    module: object = None
    error: str | None = None
    hooks: list[str] = attrs.Factory(list)
    contributions: list[Any] = attrs.Factory(list)


@structs.frozen
class _Promise:
    """What a hook has deferred, among its plugin's contributions."""

    deferred: Deferred[Any]
    kind: type
    hook: str

    def load(self) -> list[Any]:
        loaded = _checked(self.deferred.load(), self.kind, self.hook, may_defer=False)
        given = [name for each in loaded for name in _names(each, self.kind)]
        if sorted(given) != sorted(self.deferred.names):
            promised = listing(self.deferred.names)
            raise ValueError(f"{self.hook} deferred {promised}, and then gave {listing(given) or 'nothing'}")
        return loaded


class Contributions(Mapping[str, T]):
    """Those of one kind, by name. Asking for one loads it, if it was deferred; listing the names doesn't."""

    def __init__(self, load: Callable[[Plugin], None]) -> None:
        self.entries: dict[str, Any] = {}
        self._load = load

    def __getitem__(self, name: str) -> T:
        while type(found := self.entries[name]) is Plugin:
            self._load(found)
        loaded: T = found
        return loaded

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def items(self) -> ItemsView[str, T]:
        """Without those whose plugins turn out to be broken."""
        return {name: self[name] for name in self.entries if name in self}.items()

    def values(self) -> ValuesView[T]:
        return dict(self.items()).values()


@structs.frozen
class HookAnswer:
    """What one plugin's implementation of a hook returned, or else raised."""

    plugin: str
    result: Any = None
    error: BaseException | None = None


def call_each(hook: pluggy.HookCaller, **arguments: object) -> Iterator[HookAnswer]:
    """Call a hook's implementations one by one, in pluggy's order, so that a fault in one stops no other."""
    for impl in reversed(hook.get_hookimpls()):
        plugin = impl.plugin_name.rpartition("#")[0]
        try:
            given = [arguments[name] for name in impl.argnames if name in arguments]
            answer = HookAnswer(plugin, impl.function(*given))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            answer = HookAnswer(plugin, error=error)
        yield answer


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """pluggy inspects each of a module's names with care, and few of them could be a hook."""
        if type(plugin) is ModuleType and not inspect.isroutine(vars(plugin).get(name)):
            return None
        return super().parse_hookimpl_opts(plugin, name)


class Registry:
    """One engine's plugins: the built-in ones, the installed ones, then those that it was given.

    `engine` is what a hook gets for a parameter of that name. `memo` is a file for what is installed.
    """

    engine: ServiceEngine

    def __init__(
        self, builtin: object, given: Iterable[object] = (), installed: bool = True, memo: Path | None = None
    ) -> None:
        self.manager: pluggy.PluginManager = _Manager("whyflow")
        self.manager.add_hookspecs(hooks)
        self.plugins: list[Plugin] = []
        self._add(Plugin("builtin"), lambda: builtin)
        for name, target in entry_points(memo) if installed else ():
            self._add(Plugin(name, target), partial(load, target))
        for plugin in given:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._add(Plugin(name), lambda plugin=plugin: plugin)  # type: ignore[misc]
        # Again, so that its defaults come after even those implementations that ask to be tried last.
        self.manager.register(self.manager.unregister(builtin), "builtin#0")
        self.node_types = Contributions[NodeType](self._load)
        self.connectors = Contributions[Connector](self._load)
        self.triggers = Contributions[Trigger](self._load)
        self._index()

    def _index(self) -> None:
        self.node_types.entries = {
            name: each if isinstance(each, Plugin) else _with_processes_ended(each)
            for name, each in self._by_name(NodeType, "node type").items()
        }
        self.connectors.entries = self._by_name(Connector, "connection type")
        self.triggers.entries = self._by_name(Trigger, "trigger")
        self.stores: dict[str, StoreType] = self._by_name(StoreType, "database scheme")
        self.services: dict[str, Service] = self._by_name(Service, "service")
        self.secret_providers: dict[str, SecretProvider] = self._by_name(SecretProvider, "secret provider")
        self.settings: dict[str, type] = self._by_name(type, "setting")
        added = [each for plugin in self.plugins for each in plugin.contributions]
        self.traits = {each.code: each.trait for each in added if isinstance(each, FailureCode)}
        self.hints = {(each.kind, each.name): each for each in added if isinstance(each, Hint)}
        self._implemented = frozenset(hook for plugin in self.plugins[1:] for hook in plugin.hooks)

    def load_all(self) -> None:
        """Load whatever plugins have deferred."""
        for plugin in self.plugins:
            if _deferred(plugin):
                self._load(plugin)

    def load_for(self, workflow: Workflow) -> None:
        """Load the node types of its steps, which a driver looks up under the run's lock."""
        for name in workflow.node_types:
            self.node_types.get(name)

    def _load(self, plugin: Plugin) -> None:
        """All that it has deferred, so that it is sound or left out as a whole. Threads may race here."""
        try:
            plugin.contributions = [
                each
                for some in plugin.contributions
                for each in (some.load() if isinstance(some, _Promise) else [some])
            ]
        except (Exception, SystemExit) as error:
            self._leave_out(plugin, error)
        self._index()

    def _add(self, plugin: Plugin, load: Callable[[], object]) -> None:
        try:
            plugin.module = load()
            if self.manager.is_registered(plugin.module):
                return
            self._register(plugin, plugin.module)
        except (Exception, SystemExit) as error:
            self._leave_out(plugin, error)
        self.plugins.append(plugin)

    def _leave_out(self, plugin: Plugin, error: BaseException) -> None:
        module, plugin.module = plugin.module, None
        if module is not None and self.manager.is_registered(module):
            self.manager.unregister(module)
        plugin.error, plugin.hooks, plugin.contributions = f"{type(error).__name__}: {error}", [], []
        log.warning("The plugin %s is broken and was left out. %s", plugin.name, plugin.error)

    def _register(self, plugin: Plugin, module: object) -> None:
        wanted = getattr(module, "whyflow_api", hooks.API_VERSION)
        if wanted != hooks.API_VERSION:
            raise ValueError(f"it is written for plugin API {wanted}, and this is {hooks.API_VERSION}")
        self.manager.register(module, f"{plugin.name}#{len(self.plugins)}")
        self.manager.check_pending()
        for caller in self.manager.get_hookcallers(module) or ():
            plugin.hooks.append(caller.name)
            for impl in (impl for impl in caller.get_hookimpls() if impl.plugin is module):
                _check_signature(impl, caller)
                if kind := _CONTRIBUTIONS.get(caller.name):
                    plugin.contributions += _checked(impl.function(), kind, caller.name)
        if unmarked := [name for name in _HOOKS if name not in plugin.hooks and hasattr(module, name)]:
            raise TypeError(f"put @whyflow.hookimpl above {listing(unmarked)}")

    def _by_name(self, kind: type, noun: str) -> dict[str, Any]:
        """A name that is deferred has its plugin."""
        found: dict[str, Any] = {}
        owners: dict[str, str] = {}
        for plugin in self.plugins:
            for each in plugin.contributions:
                for name in _names(each, kind):
                    if name in found:
                        raise Refused(
                            f"The plugins {owners[name]} and {plugin.name} both define the {noun} {name}.",
                            "Uninstall one of them.",
                            code="plugin_conflict",
                        )
                    found[name], owners[name] = plugin if isinstance(each, _Promise) else each, plugin.name
        return found

    def implements(self, hook: str) -> bool:
        """Whether a plugin does. If none does, a built-in default's answer is known without the call."""
        return hook in self._implemented

    def each(self, hook: str, **arguments: object) -> Iterator[Any]:
        """The sound results of a hook's implementations. The faults of the others are logged."""
        for answer in call_each(getattr(self.manager.hook, hook), engine=self.engine, **arguments):
            error = answer.error
            if answer.result is not None and not isinstance(answer.result, _ANSWERS.get(hook, object)):
                error = TypeError()
            if error is None:
                yield answer.result
            # A reconciler meets a failure whenever a write isn't its own, or the other side can't be asked.
            elif not (hook == "whyflow_reconcile_effect" and isinstance(error, Failure)):
                # The message is left out: it hasn't been redacted.
                log.warning("The plugin %s raised %s in %s.", answer.plugin, type(error).__name__, hook)

    def first(self, hook: str, **arguments: object) -> Any:
        return next((result for result in self.each(hook, **arguments) if result is not None), None)

    def tell(self, hook: str, **arguments: object) -> None:
        for _ in self.each(hook, **arguments):
            pass


def _deferred(plugin: Plugin) -> bool:
    return any(isinstance(each, _Promise) for each in plugin.contributions)


def _names(contribution: Any, kind: type) -> Iterable[str]:
    """Those that it takes among the contributions of that kind."""
    if isinstance(contribution, _Promise):
        return contribution.deferred.names if contribution.kind is kind else ()
    return _NAMES[kind](contribution) if isinstance(contribution, kind) else ()


def _with_processes_ended(node: NodeType) -> NodeType:
    """If it starts processes, ending those is the first part of its `clean_up`."""

    def clean_up(attempt_id: str) -> None:
        from whyflow.processes.ending import end_leftovers

        end_leftovers(attempt_id)
        if node.clean_up is not None:
            node.clean_up(attempt_id)

    return attrs.evolve(node, clean_up=clean_up) if node.starts_processes else node


def _checked(result: object, kind: type, hook: str, *, may_defer: bool = True) -> list[Any]:
    kinds = (kind, Deferred) if may_defer and kind in _DEFERRABLE else kind
    if not isinstance(result, list | tuple) or not all(isinstance(each, kinds) for each in result):
        wanted = "config classes" if kind is type else f"whyflow.{kind.__name__}"
        raise TypeError(f"{hook} must return a list of {wanted}")
    for each in result:
        if isinstance(each, NodeType):
            _check_node_type(each)
        elif isinstance(each, Deferred):
            if not isinstance(each.names, list | tuple) or not all(type(name) is str for name in each.names):
                raise TypeError(f"what {hook} defers needs a list of names")
        elif kind is type and (taken := attrs.asdict(each()).keys() & dir(Settings)):
            raise ValueError(f"the setting {min(taken)} is whyflow's own")
    return [_Promise(each, kind, hook) if isinstance(each, Deferred) else each for each in result]


def _check_node_type(node: NodeType) -> None:
    """A misspelt effect class would keep the node's writes out of the ledger."""
    if not callable(node.effect) and node.effect not in get_args(Effect):
        raise ValueError(f"the effect of {node.name} must be {listing(get_args(Effect), 'or')}")
    if inspect.iscoroutinefunction(node.run):
        raise TypeError(f"the run of {node.name} is async def: make it a plain def that calls asyncio.run")
    fields = attrs.fields(node.config) if attrs.has(node.config) else None
    if fields is not None and node.main_field not in (None, *(each.name.rstrip("_") for each in fields)):
        raise ValueError(f"{node.name} has no field {node.main_field} to be its main field")


def _check_signature(impl: pluggy.HookImpl, caller: pluggy.HookCaller) -> None:
    """Refuses what pluggy accepts and then silently doesn't do."""
    if (impl.wrapper or impl.hookwrapper) and caller.name in _HOOKS and caller.name not in _WRAPPABLE:
        raise TypeError(f"{caller.name} can't be a wrapper")
    if caller.spec and (defaulted := [name for name in impl.kwargnames if name in caller.spec.argnames]):
        raise TypeError(f"{caller.name} would never be given {listing(defaulted)}: remove the default")
