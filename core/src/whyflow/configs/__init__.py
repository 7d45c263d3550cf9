"""Config classes and the shapes of their fields."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.configs.instances import describe, in_parts, json_schema, structure, unrecorded
    from whyflow.configs.shapes import Resolver
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "instances": "describe in_parts json_schema structure unrecorded",
            "shapes": "Resolver",
        },
    )

__all__ = ["Resolver", "describe", "in_parts", "json_schema", "structure", "unrecorded"]
