"""Layout, at any width."""

import json
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.support import data, write
from whyflow_cli.display.lines import line, prose, rows_of, width_of
from whyflow_cli.display.screen import json_text
from whyflow_cli.display.tables import table
from whyflow_cli.views.waterfall import waterfall
from whyflow_cli.views.words import excerpt

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
anything = st.text(st.characters() | st.sampled_from("\x1b\x9b\r\n\t \u202e\u2066\ud800`"))


def texts(blocks, width):
    return ["".join(span.text for span in row).rstrip() for row in rows_of(blocks, width)]


@quick
@given(anything, st.none() | st.integers(10, 100))
def test_no_row_holds_a_character_that_acts(text, width):
    blocks = [line(prose(text), right=text[:3].replace("\n", "")), table([[text, text]], fit="cut")]
    for character in "".join(texts(blocks, width)):
        assert unicodedata.category(character) not in ("Cc", "Cs")
        assert unicodedata.bidirectional(character) not in ("RLO", "LRO", "RLE", "LRE", "RLI", "LRI", "FSI")
    assert json.loads(json_text(text)) == json.loads(json.dumps(text))


@quick
@given(st.lists(st.text("ab漢", min_size=1, max_size=8)), st.integers(25, 60))
def test_wrapping_keeps_every_word_and_fits(words, width):
    rows = list(rows_of([line(" ".join(words), lead="  ")], width))
    assert all(width_of(row) <= width for row in rows)
    assert " ".join("".join(span.text for span in row) for row in rows).split() == words


def test_carets_stand_under_their_text_after_wide_characters_and_in_a_long_line():
    assert texts([excerpt("  漢字: oops", 7, 4, "")], 80) == ["漢字: oops", "      ^^^^"]
    source, carets = texts([excerpt("x" * 5000 + "oops" + "y" * 5000, 5001, 4)], 60)
    assert (len(source), source.index("oops")) == (60, carets.index("^^^^"))


def test_a_last_column_without_room_moves_below_its_row():
    rows = [["a" * 30, "the reason why it failed"]]
    assert texts([table(rows)], 80) == ["a" * 30 + "  the reason why it failed"]
    assert texts([table(rows)], 40) == ["a" * 30, "  ↳ the reason why it failed"]


def test_a_long_waterfall_keeps_the_failed_step_in_view(home):
    steps = [{"id": f"s{n}", "fail" if n == 30 else "set": "x"} for n in range(60)]
    rows = texts(
        [waterfall(data("run", write(json.dumps({"name": "long", "steps": steps})), code=1), 10)], 80
    )
    assert len(rows) == 10
    assert (rows[0], rows[-1]) == ("  ⋮ 25 more steps", "  ⋮ 27 more steps")
    assert any(row.startswith("  ✗ s30") for row in rows)
