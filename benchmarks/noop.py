"""The plugin whose step does nothing, so that what is timed is the engine."""

import attrs

import whyflow


@attrs.frozen
class Noop:
    """Count on from the number that it is given."""

    after: int


def noop(config, ctx):
    return {"i": config.after + 1, "ok": True}


@whyflow.hookimpl
def whyflow_node_types():
    return [whyflow.NodeType("noop", Noop, noop, effect="read", main_field="after")]
