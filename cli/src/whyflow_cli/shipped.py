"""What whyflow's own plugins bring, so that someone who lacks one is told which to install."""

from __future__ import annotations

import whyflow

_BRINGS: dict[str, dict[whyflow.Json, tuple[str, ...]]] = {
    "agent": {"node type": ("agent",), "connection type": ("openai", "anthropic", "mcp")},
    "approval": {"node type": ("approval", "ask")},
    "bash": {"node type": ("bash",)},
    "coder": {"node type": ("coder",), "connection type": ("acp",)},
    "http_toolkit": {"node type": ("http",), "connection type": ("http",)},
    "notify": {"node type": ("notify",), "connection type": ("notify",)},
    "postgres": {"database": ("postgres", "postgresql")},
    "python": {"node type": ("python",)},
    "scheduler": {"trigger": ("cron", "every", "files", "on_run")},
    "sql": {"node type": ("sql",), "connection type": ("sql",)},
    "web": {"trigger": ("webhook",), "setting": ("host", "port", "allowed_hosts")},
}


@whyflow.hookimpl
def whyflow_hints() -> list[whyflow.Hint]:
    return [
        whyflow.Hint(kind, name, _advice(plugin), plugin)
        for plugin, kinds in _BRINGS.items()
        for kind, names in kinds.items()
        for name in names
    ]


def _advice(plugin: str) -> str:
    package = "whyflow-" + plugin.replace("_", "-")
    return f"It comes with {package}. In whyflow's repository, run: pip install ./plugins/{plugin}"
