"""The files that `whyflow init --project` starts with."""

from __future__ import annotations

import json
import re
from importlib import resources
from pathlib import Path

from whyflow_cli.client import Client


def starter_files(client: Client, folder: Path) -> dict[Path, str]:
    """The project's own file comes first."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", folder.resolve().name).strip("-")[:60] or "project"
    return {
        folder / "whyflow.yaml": _template("whyflow.yaml").replace("NAME", name, 1),
        folder / "flows/hello.yaml": _template("hello.yaml"),
        folder / "flows/greet.sh": _template("greet.sh"),
        folder / ".gitignore": ".env\n__pycache__/\n",
        folder / "whyflow.schema.json": json.dumps(client.schema(), indent=2) + "\n",
        folder / "whyflow.project.schema.json": json.dumps(client.schema(project=True), indent=2) + "\n",
    }


def _template(name: str) -> str:
    return (
        resources.files("whyflow_cli")
        .joinpath("project_template", f"{name}.tmpl")
        .read_text(encoding="utf-8")
    )
