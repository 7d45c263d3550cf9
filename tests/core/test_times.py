"""Moments as text."""

from datetime import UTC, datetime

from hypothesis import example, given, settings
from hypothesis import strategies as st

from whyflow import time_text


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(-1e9, 2e11))
@example(1_700_000_059.9999996)
@example(1_700_000_000.0009996)
@example(-0.0004)
def test_a_time_is_written_as_the_standard_library_writes_it(moment):
    usual = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    assert time_text(moment) == usual.replace("+00:00", "Z")
