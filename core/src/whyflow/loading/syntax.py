"""Words for text that isn't YAML, or isn't the YAML that was meant."""

from __future__ import annotations

import re

import yaml

from whyflow import lazy
from whyflow.loading.source import Source

_PASTED = lazy.pattern(
    r"^ *+(?:(?P<fence>```)|(?P<slashes>//)|(?:- +)?(?:[\w.-]++:|-)?(?P<space>\xa0))", re.M
)
_PASTED_WORDS = {
    "fence": ("This line is a Markdown fence.", "Remove the lines of backticks."),
    "slashes": ("// doesn't start a comment.", "Start a comment with #."),
    "space": ("This is a no-break space, which YAML takes for text.", "Type a plain space in its place."),
}
_VALUE = lazy.pattern(r"\s*(?:- +)*(?:[\w.-]+: +)?(.*)")


def report_pasted(source: Source, start: int, end: int) -> bool:
    """Report what comes along when a file is pasted from a page or a chat, if these lines start with it."""
    match = _PASTED.search(source.text, start, end)
    if match and match.lastgroup:
        source.report_at(*match.span(match.lastgroup), "yaml_invalid", *_PASTED_WORDS[match.lastgroup])
    return match is not None


def report_syntax(source: Source, error: yaml.MarkedYAMLError) -> None:
    marks = [mark.index for mark in (error.problem_mark, error.context_mark) if mark]
    offset = min(marks[0], len(source.text.rstrip())) if marks else 0
    problem, context = error.problem or "", error.context or ""
    line, column = source.position(offset)
    start = offset - column + 1
    above = len(source.lines[line - 2]) + 1 if line > 1 else 0
    # At the top of a file such a line starts one long text, which goes wrong only further down.
    top = len(source.text) - len(source.text.lstrip())
    stretches = (0, top + len("```")), (start - above, start + len(source.lines[line - 1]))
    if any(report_pasted(source, *stretch) for stretch in stretches):
        return
    if "quoted scalar" in context and "escape" not in problem and "hexdecimal" not in problem:
        offset, message, hint = marks[-1], "This quote is never closed.", "Add the closing quote."
    elif "simple key" in context:
        hint = 'Write "key: value" with a space after the colon, or indent it further if it continues a text.'
        offset, message = marks[-1], "This line is not a key with a value."
    else:
        message, hint = _explain(problem, context, source.lines[line - 1], column - 1)
        if not hint and "flow" in context:
            opened = source.position(marks[-1])[0]
            hint = f"Check the commas and the closing bracket of what starts on line {opened}."
    source.report_at(offset, offset + 1, "yaml_invalid", message, hint)


def _explain(problem: str, context: str, line: str, column: int) -> tuple[str, str]:
    before, found = line[:column], line[column : column + 1]
    value = _VALUE.sub(r"\1", line, count=1).rstrip()
    if found == "\t" or "tab character" in problem:
        return "YAML doesn't allow a tab here.", "Indent with spaces."
    if "quoted scalar" in context:
        hint = "Use single quotes, or write the backslash twice. Type an emoji as it is."
        return "In double quotes a backslash starts an escape, and this one is not valid.", hint
    if "flow" in context and (before.endswith("$") or "${{" in before):
        return "Inside { } or [ ], a template needs quotes.", 'Write it as "${{ ... }}".'
    if value.startswith("{{"):
        return missing_dollar()
    if value.startswith("!"):
        return "YAML reads a ! at the start of a value as a tag.", quote(value)
    if "mapping values" in problem and (": " in before or before.rstrip().endswith(":")):
        return 'An unquoted value can\'t hold ": " or end in ":".', quote(value)
    if "mapping values" in problem:
        return "A key can't stand here.", "Line it up with the keys beside it, and check the line above."
    if "block sequence entries" in problem:
        return "A list can't start on the line of its key.", "Move the dash to the next line, or quote it."
    if "any token" in problem or "alias" in context or "anchor" in context:
        return "An unquoted value can't start with *, &, %, @ or a backtick.", quote(value)
    if "block scalar" in context:
        return "After | or >, the text starts on the next line.", "Move it there, or quote the whole value."
    if "block" in context and before.strip(" -"):
        return "There is more after the closing quote or bracket.", quote(value)
    if "block" in context or "document start" in problem:
        return "The indentation of this line fits nothing above it.", "Line it up with its neighbours."
    return f"This is not valid YAML: {problem}.", ""


def missing_dollar() -> tuple[str, str]:
    return "A template starts with a dollar sign.", "Write ${{ ... }} in place of {{ ... }}."


def quote(value: str) -> str:
    """The hint to quote a value, spelled out where that is simple."""
    if len(value) > 80 or "\\" in value or not value:
        return "Put the whole value in quotes."
    if '"' not in value:
        return f'Put it in quotes: "{value}"'
    if "'" not in value:
        return f"Put it in quotes: '{value}'"
    return "Write |- after the key, and the value on the next line, indented."
