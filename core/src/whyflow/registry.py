"""Finds plugins, and holds what they contribute."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any, TypeVar

import attrs
import pluggy

from whyflow.contracts import hooks
from whyflow.contracts.connectors import Connector
from whyflow.contracts.nodes import NodeType
from whyflow.contracts.services import SecretProvider, Service, Trigger
from whyflow.contracts.store import StoreType
from whyflow.failures import Refused

T = TypeVar("T")
log = logging.getLogger("whyflow")

_CONTRIBUTIONS: dict[str, type] = {
    "whyflow_node_types": NodeType,
    "whyflow_connectors": Connector,
    "whyflow_triggers": Trigger,
    "whyflow_secret_providers": SecretProvider,
    "whyflow_stores": StoreType,
    "whyflow_services": Service,
}


@attrs.define
class Plugin:
    """A plugin that was found. One with an `error` contributes nothing."""

    name: str
    distribution: str | None = None
    version: str | None = None
    error: str | None = None
    hooks: list[str] = attrs.Factory(list)
    contributions: list[Any] = attrs.Factory(list)


class Registry:
    """One engine's plugins: the built-in ones, the installed ones, then those that it was given."""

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
        self.node_types = self._by_name(NodeType, "node type", lambda each: [each.name])
        self.connectors = self._by_name(Connector, "connection type", lambda each: [each.type])
        self.triggers = self._by_name(Trigger, "trigger", lambda each: [each.kind])
        self.stores = self._by_name(StoreType, "database scheme", lambda each: each.schemes)
        self.services = self._by_name(Service, "service", lambda each: [each.name])
        self.secret_providers = self._by_name(SecretProvider, "secret provider", lambda each: [each.name])

    def _add_installed(self) -> None:
        # The bundle and its members declare the same entry points, so each target is taken once.
        for point in {point.value: point for point in entry_points(group="whyflow")}.values():
            dist = point.dist
            self._add(
                Plugin(point.name, dist.name if dist else None, dist.version if dist else None), point.load
            )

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
            plugin.error, plugin.contributions = f"{type(error).__name__}: {error}", []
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
            if kind := _CONTRIBUTIONS.get(caller.name):
                for impl in caller.get_hookimpls():
                    if impl.plugin is module:
                        plugin.contributions += _checked(impl.function(), kind, caller.name)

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
        return bool(self._impls[hook])

    def each(self, hook: str, **arguments: object) -> Iterator[Any]:
        """Call a hook's implementations one by one, so that one which raises stops nothing else."""
        for impl in self._impls[hook]:
            try:
                yield impl.function(*(arguments[name] for name in impl.argnames))
            except Exception as error:
                # The message is left out: it hasn't been redacted.
                name = impl.plugin_name.rpartition("#")[0]
                log.warning("The plugin %s raised %s in %s.", name, type(error).__name__, hook)

    def first(self, hook: str, **arguments: object) -> Any:
        return next((result for result in self.each(hook, **arguments) if result is not None), None)

    def tell(self, hook: str, **arguments: object) -> None:
        for _ in self.each(hook, **arguments):
            pass

    @cached_property
    def _impls(self) -> dict[str, list[pluggy.HookImpl]]:
        names = (name for name in vars(hooks) if name.startswith("whyflow_"))
        return {name: getattr(self.manager.hook, name).get_hookimpls()[::-1] for name in names}


def _checked(result: object, kind: type, hook: str) -> list[Any]:
    if not isinstance(result, list | tuple) or not all(isinstance(each, kind) for each in result):
        raise TypeError(f"{hook} must return a list of whyflow.{kind.__name__}")
    return list(result)
