"""The codec's shortcuts write what plain cattrs would, and every field is read back."""

import math
import types
import typing

import attrs
import cattrs
import pytest

from whyflow.journal import codec, events
from whyflow.workflow.definition import Retry, Workflow

EVENTS = [each for each in vars(events).values() if isinstance(each, type) and issubclass(each, events.Event)]
SAMPLES = {str: "a", int: 7, float: 0.5, bool: True, typing.Any: {"a": [1, None]}}


def sample(kind, full, within=()):
    """A value of the type. With `full`, none of its fields is left to its default."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return parts[-1]
    if origin in (typing.Union, types.UnionType):
        return sample(parts[0], full, within)
    if origin is dict:
        return {"key": sample(parts[1], full, within)}
    if origin in (tuple, list):
        return origin(sample(each, full, within) for each in parts if each is not ...)
    if not attrs.has(kind):
        return SAMPLES[kind]
    hints, full = typing.get_type_hints(kind), full and kind not in within
    fields = [each for each in attrs.fields(kind) if each.init and (full or each.default is attrs.NOTHING)]
    return kind(**{each.name: sample(hints[each.name], full, (*within, kind)) for each in fields})


@pytest.mark.parametrize("full", [False, True])
def test_each_field_is_stored_and_read_back(full):
    oracle = cattrs.Converter(omit_if_default=True)
    for kind in EVENTS:
        event = sample(kind, full)
        stored = codec.dumps(codec.event_to_json(event))
        expected = codec.dumps({"type": codec.type_name(kind), **oracle.unstructure(event)})
        assert codec.loads(stored) == codec.loads(expected)
        assert codec.loads(codec.events_text([event])) == [codec.loads(expected)]
        assert codec.event_from_json(codec.loads(stored)) == event
    workflow = sample(Workflow, full)
    stored = codec.dumps(codec.workflow_to_json(workflow))
    # To the byte, since a version is known by the digest of this text.
    assert stored == codec.dumps(oracle.unstructure(workflow))
    read = codec.workflow_from_json(codec.loads(stored))
    assert repr(read) == repr(workflow)


def outcome(read, data):
    try:
        return repr(read(data))
    except (ValueError, LookupError, TypeError, AttributeError):
        return "unreadable"


@pytest.mark.parametrize("kind", EVENTS)
def test_the_first_events_of_a_process_are_read_like_the_later_ones(kind, monkeypatch):
    least, most = (codec.loads(codec.events_text([sample(kind, full)]))[0] for full in (False, True))
    odd = [None, True, 1, 1.5, "odd", [["a", 1]], {"a": 1}]
    changed = [least | {name: each} for name in [*most, "unknown"] for each in [most.get(name), *odd]]
    lacking = [{name: least[name] for name in least if name != absent} for absent in least]
    outcomes = []
    for few in (0, math.inf):
        monkeypatch.setattr(codec, "_FEW", few)
        outcomes.append([outcome(codec.event_from_json, each) for each in changed + lacking])
    assert outcomes[0] == outcomes[1]


def test_a_plugins_infinity_is_read_back():
    ended = events.AttemptEnded(1.5, "a", None, "failed", policy=Retry(3, max_delay=math.inf))
    batch = [ended, events.StepParked(2.5, "a", None, events.Wait("timer", until=math.inf))]
    assert list(map(codec.event_from_json, codec.loads(codec.events_text(batch)))) == batch
