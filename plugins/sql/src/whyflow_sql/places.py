"""Which column a `:name` is stored in or equated with, where the statement shows that plainly."""

from __future__ import annotations

from whyflow_sql.statements import Statement

_COMPARING = {"=", "<", ">", "!", "is", "not"}
_COMPUTING = set("+-*/%&|~")


def asks_for_text(statement: Statement, at: int) -> bool:
    """Whether the value at this word is cast to text or joined to one."""
    before, after = statement.words[max(at - 2, 0) : at], statement.words[at + 1 : at + 3]
    return (before, after) == (["cast", "("], ["as", "text"]) or ["|", "|"] in (before, after)


def equated_with(statement: Statement, at: int) -> str | None:
    """The name on the other side, in `a = :value`, `:value = t.a` or `a IN (:value)`. SET looks the same."""
    words = [*statement.words, "", ""]
    if not _COMPUTING.isdisjoint((words[at - 1], words[at + 1])):
        return None
    start, _ = _item(words, at)
    is_listed = start > 0 and words[start - 1] == "in"
    if is_listed or words[at - 1] in _COMPARING:
        return _name_beside(statement, start - 1 if is_listed else at, -1)
    return _name_beside(statement, at, 1) if words[at + 1] in _COMPARING else None


def inserted_into(statement: Statement, at: int) -> tuple[str, str | int] | None:
    """The table, and the column's name or number, of a value that is a whole item in INSERT's VALUES."""
    words = statement.words
    start, place = _item(words, at)
    if start < 0 or "into" not in words[:start]:
        return None
    while words[start - 2 : start] == [")", ","]:
        start, _ = _bracket(words, start - 2)
    table = words.index("into") + 1
    table += 2 if words[table + 1] == "." else 0
    if words[start - 1] != "values" or _bracket(words, start)[0] >= 0 or "select" in words[table:start]:
        return None
    if words[start - 2] != ")":
        return statement.name_at(table), place
    columns = range(_bracket(words, start - 2)[0] + 1, start - 2, 2)
    return (statement.name_at(table), statement.name_at(columns[place])) if place < len(columns) else None


def _name_beside(statement: Statement, at: int, step: int) -> str | None:
    words = [*statement.words, "", ""]
    at, signs = at + step, set()
    while words[at] in _COMPARING:
        signs.add(words[at])
        at += step
    if ("<" in signs) != (">" in signs):
        return None  # It is about size, so the value is a number whatever the name stands for.
    end = at
    while words[end + step] == ".":
        end += 2 * step
    if not words[end] or words[end + step] in _COMPUTING or words[max(at, end) + 1] == "(":
        return None
    return statement.name_at(max(at, end))


def _item(words: list[str], at: int) -> tuple[int, int]:
    """As `_bracket`, if the word is a whole item of a list."""
    is_whole = words[at - 1] in ("(", ",") and words[at + 1 : at + 2] in ([","], [")"])
    return _bracket(words, at) if is_whole else (-1, 0)


def _bracket(words: list[str], at: int) -> tuple[int, int]:
    """Where the bracket around a word opens, or -1, and how many items come before the word in it."""
    depth = commas = 0
    for index in range(at - 1, -1, -1):
        depth += {")": 1, "(": -1}.get(words[index], 0)
        if depth < 0:
            return index, commas
        commas += depth == 0 and words[index] == ","
    return -1, 0
