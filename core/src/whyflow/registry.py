"""The registry of plugins, and of what they contribute."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from importlib.metadata import Distribution, entry_points
from typing import Any, TypeVar, get_args

import attrs
import pluggy

from whyflow import structs
from whyflow.contracts import hooks
from whyflow.contracts.connectors import Connector
from whyflow.contracts.engine import ServiceEngine
from whyflow.contracts.nodes import Explanation, NodeType, Reconciled
from whyflow.contracts.services import SecretProvider, Service, Trigger
from whyflow.contracts.store import StoreType
from whyflow.contracts.words import FailureCode, Hint
from whyflow.failures import Failure, Refused
from whyflow.processes.ending import end_leftovers
from whyflow.settings import Settings
from whyflow.words import listing
from whyflow.workflow.definition import Effect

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
    """A plugin that was found. One with an `error` contributes nothing."""

    name: str
    distribution: Distribution | None = None
    error: str | None = None
    hooks: list[str] = attrs.Factory(list)
    contributions: list[Any] = attrs.Factory(list)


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


class Registry:
    """One engine's plugins: the built-in ones, the installed ones, then those that it was given.

    `engine` is what a hook gets for a parameter of that name.
    """

    engine: ServiceEngine

    def __init__(self, builtin: object, given: Iterable[object] = (), installed: bool = True) -> None:
        self.manager = pluggy.PluginManager("whyflow")
        self.manager.add_hookspecs(hooks)
        self.plugins: list[Plugin] = []
        self._add(Plugin("builtin"), lambda: builtin)
        if installed:
            self._add_installed()
        for plugin in given:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._add(Plugin(name), lambda plugin=plugin: plugin)  # type: ignore[misc]
        # Again, so that its defaults come after even those implementations that ask to be tried last.
        self.manager.register(self.manager.unregister(builtin), "builtin#0")
        nodes = self._by_name(NodeType, "node type", lambda each: [each.name])
        self.node_types = {name: _with_processes_ended(each) for name, each in nodes.items()}
        self.connectors = self._by_name(Connector, "connection type", lambda each: [each.type])
        self.triggers = self._by_name(Trigger, "trigger", lambda each: [each.kind])
        self.stores = self._by_name(StoreType, "database scheme", lambda each: each.schemes)
        self.services = self._by_name(Service, "service", lambda each: [each.name])
        self.secret_providers = self._by_name(SecretProvider, "secret provider", lambda each: [each.name])
        self.settings = self._by_name(type, "setting", attrs.fields_dict)
        added = [each for plugin in self.plugins for each in plugin.contributions]
        self.traits = {each.code: each.trait for each in added if isinstance(each, FailureCode)}
        self.hints = {(each.kind, each.name): each for each in added if isinstance(each, Hint)}

    def _add_installed(self) -> None:
        # The bundle and its members declare the same entry points, so each target is taken once.
        points = {point.value: point for point in entry_points(group="whyflow")}
        # Sorted, so that the order of hooks doesn't depend on the file system.
        for point in sorted(points.values(), key=lambda point: (point.name, point.value)):
            self._add(Plugin(point.name, point.dist), point.load)

    def _add(self, plugin: Plugin, load: Callable[[], object]) -> None:
        module = None
        try:
            module = load()
            if self.manager.is_registered(module):
                return
            self._register(plugin, module)
        except (Exception, SystemExit) as error:
            if module is not None and self.manager.is_registered(module):
                self.manager.unregister(module)
            plugin.error, plugin.hooks, plugin.contributions = f"{type(error).__name__}: {error}", [], []
            log.warning("The plugin %s is broken and was left out. %s", plugin.name, plugin.error)
        self.plugins.append(plugin)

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

    def _by_name(self, kind: type[T], noun: str, names: Callable[[T], Iterable[str]]) -> dict[str, T]:
        found: dict[str, T] = {}
        owners: dict[str, str] = {}
        for plugin in self.plugins:
            for each in (each for each in plugin.contributions if isinstance(each, kind)):
                for name in names(each):
                    if name in found:
                        raise Refused(
                            f"The plugins {owners[name]} and {plugin.name} both define the {noun} {name}.",
                            "Uninstall one of them.",
                            code="plugin_conflict",
                        )
                    found[name], owners[name] = each, plugin.name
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

    @cached_property
    def _implemented(self) -> frozenset[str]:
        return frozenset(hook for plugin in self.plugins[1:] for hook in plugin.hooks)


def _with_processes_ended(node: NodeType) -> NodeType:
    """If it starts processes, ending those is the first part of its `clean_up`."""

    def clean_up(attempt_id: str) -> None:
        end_leftovers(attempt_id)
        if node.clean_up is not None:
            node.clean_up(attempt_id)

    return attrs.evolve(node, clean_up=clean_up) if node.starts_processes else node


def _checked(result: object, kind: type, hook: str) -> list[Any]:
    if not isinstance(result, list | tuple) or not all(isinstance(each, kind) for each in result):
        wanted = "config classes" if kind is type else f"whyflow.{kind.__name__}"
        raise TypeError(f"{hook} must return a list of {wanted}")
    for each in result:
        if isinstance(each, NodeType):
            _check_node_type(each)
        elif kind is type and (taken := attrs.asdict(each()).keys() & dir(Settings)):
            raise ValueError(f"the setting {min(taken)} is whyflow's own")
    return list(result)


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
