"""The readers of workflow, settings and input files. Each reports every problem in a file at once."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.loading.input_values import check_inputs, read_inputs_file, read_typed
    from whyflow.loading.inputs import inputs_schema
    from whyflow.loading.json_schema import project_schema, workflow_schema
    from whyflow.loading.settings import load_settings
    from whyflow.loading.workflows import load_held, load_workflow
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "input_values": "check_inputs read_inputs_file read_typed",
            "inputs": "inputs_schema",
            "json_schema": "project_schema workflow_schema",
            "settings": "load_settings",
            "workflows": "load_held load_workflow",
        },
    )

__all__ = [
    "check_inputs",
    "inputs_schema",
    "load_held",
    "load_settings",
    "load_workflow",
    "project_schema",
    "read_inputs_file",
    "read_typed",
    "workflow_schema",
]
