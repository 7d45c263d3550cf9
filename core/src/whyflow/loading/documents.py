"""Reads YAML or JSON into nodes, refusing whatever would change a value silently."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import yaml

from whyflow import lazy, structs
from whyflow.failures import Invalid
from whyflow.loading.source import Source, SourceNode, UnreadableFile, raise_limit, read_text, text_of
from whyflow.numbers import OutOfRange, read_number
from whyflow.settings import Limits
from whyflow.values import Json
from whyflow.words import size_text, suggestion

if TYPE_CHECKING:
    from whyflow.loading import syntax, tabs
else:
    syntax = lazy.module("whyflow.loading.syntax")
    tabs = lazy.module("whyflow.loading.tabs")

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_TAG = "tag:yaml.org,2002:"
_TAGGED: dict[str, Any] = {
    f"{_TAG}int": int, f"{_TAG}float": int | float, f"{_TAG}bool": bool, f"{_TAG}null": type(None),
}  # fmt: skip
_NUMBER = lazy.pattern(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_JSON_TOKEN = lazy.pattern(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]+')
_JSON_COMMENT = lazy.pattern(r'("(?:[^"\\]++|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_COLON = lazy.pattern(r"\s*:")
_COMMENT = lazy.pattern(r"[ \t]+(#.*)")
# After a word, so that `timeout: 5m #10` and an aligned remark stay comments.
_NUMBERED = lazy.pattern(r"[^\W\d]{2} #\d")
# libyaml refuses most of these, and takes U+0085 for a line break.
_CONTROL = lazy.pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_SURROGATE = lazy.pattern("[\ud800-\udfff]")


def open_source(path: str, name: str, limits: Limits, text: str | None = None) -> Source:
    """A `text` stands in for the file's own. Raises Invalid."""
    try:
        if text is not None:
            return Source(
                name, text_of(text.encode(errors="backslashreplace"), name, "file_size", limits.file_size)
            )
        return Source(name, read_text(path, name, "file_size", limits.file_size))
    except UnreadableFile as error:
        raise Invalid([attrs.evolve(error.problem, file=name)]) from None


def parse_document(source: Source, limits: Limits) -> SourceNode:
    """The tree of a file; null if it is empty. Raises Invalid if a problem leaves no tree."""
    builder = _Builder(source, limits)
    if _is_json(source.text):
        _feed_json(builder)
    elif comment := _comment_in_json(source.text):
        builder.stop(*comment, "yaml_invalid", "JSON has no comments.", "Remove it, or start it with #.")
    elif control := _CONTROL.search(source.text):
        message = f"The file holds the control character U+{ord(control[0]):04X}."
        builder.stop(*control.span(), "yaml_invalid", message, "Remove it, or write it as an escape.")
    else:
        try:
            _feed_yaml(builder)
        except yaml.MarkedYAMLError as error:
            # libyaml looks far ahead on a line of brackets, and meets its own limit before we meet ours.
            if "nesting" in str(error.problem) and error.problem_mark:
                builder.too_deep(SourceNode([], error.problem_mark.index, error.problem_mark.index))
            syntax.report_syntax(source, error)
            source.finish()
    return builder.root


def plain_value(spelling: str) -> Json:
    """What an unquoted scalar means: null, a boolean or a number as JSON writes them, or else text."""
    if spelling in _WORDS:
        return _WORDS[spelling]
    if _NUMBER.fullmatch(spelling):
        with contextlib.suppress(OutOfRange):
            return read_number(spelling)
    return spelling


def _is_json(text: str) -> bool:
    """JSON is read apart, since libyaml refuses some of it: tabs, paired escapes, long keys."""
    try:
        return text.lstrip().startswith(("{", "[")) and json.loads(text, parse_int=str) is not None
    except (ValueError, RecursionError):
        return False


def _comment_in_json(text: str) -> tuple[int, int] | None:
    """The first comment of a text that is JSON but for its comments. YAML would take it into a value."""
    if not text.lstrip().startswith(("{", "[", "/")):
        return None
    first = next((match for match in _JSON_COMMENT.finditer(text) if not match[1]), None)
    return (first.start(), first.start() + 2) if first and _is_json(_JSON_COMMENT.sub(r"\1", text)) else None


def _feed_json(builder: _Builder) -> None:
    for match in _JSON_TOKEN.finditer(builder.source.text):
        token = match[0]
        if token in ("{", "["):
            builder.open(SourceNode({} if token == "{" else [], *match.span()), None)
        elif token in ("}", "]"):
            builder.close()
        elif token[0] != '"':
            builder.add(SourceNode(plain_value(token), *match.span(), token, length=len(token)))
        else:
            node = SourceNode(json.loads(token), *match.span(), length=len(token))
            if not node.value.isascii() and _SURROGATE.search(node.value):
                message = "This text holds half of a \\u escape pair, which is no character."
                builder.stop(*match.span(), "yaml_invalid", message, "Add the other half, or remove it.")
            builder.add(node)


def _feed_yaml(builder: _Builder) -> None:
    events: Iterator[Any] = yaml.parse(tabs.without_idle_tabs(builder.source.text), yaml.CBaseLoader)
    for event in events:
        kind, start, end = type(event), event.start_mark.index, event.end_mark.index
        if kind is yaml.ScalarEvent:
            builder.add(_scalar(builder.source, event, start, end), event.anchor)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            node = SourceNode({} if kind is yaml.MappingStartEvent else [], start, start + 1)
            if event.tag != _TAG + ("map" if kind is yaml.MappingStartEvent else "seq"):
                _check_tag(builder.source, node, event.tag)
            builder.open(node, event.anchor)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            builder.close()
        elif kind is yaml.AliasEvent:
            builder.alias(event.anchor, start, end)


def _scalar(source: Source, event: Any, start: int, end: int) -> SourceNode:
    node = SourceNode(event.value, start, end, length=len(event.value))
    if not event.style:
        node.value, node.spelling = plain_value(event.value), event.value
        _check_comment(source, node)
        _check_spaces(source, node)
    if event.tag == f"{_TAG}str":
        node.value, node.spelling = event.value, ""
    elif event.tag in _TAGGED:
        _read_tagged(source, node, event.tag, event.value)
    else:
        _check_tag(source, node, event.tag)
    return node


def _read_tagged(source: Source, node: SourceNode, tag: str, text: str) -> None:
    node.value, node.spelling = plain_value(text), text
    if not isinstance(node.value, kind := _TAGGED[tag]) or isinstance(node.value, bool) != (kind is bool):
        message = f"This value doesn't fit the tag !!{tag.removeprefix(_TAG)}."
        source.report_at(
            node.start, node.end, "yaml_tag", message, "Write it as JSON would, or remove the tag."
        )
        node.broken = True


def _check_tag(source: Source, node: SourceNode, tag: str | None) -> None:
    if tag is not None:
        written = source.text[node.start : max(node.end, node.start + 1)][:200].split("\n")[0].strip()
        hint = syntax.quote(written) if node.is_scalar else "Remove the tag."
        message = "YAML reads a ! at the start of a value as a tag, and drops it. This tag is not allowed."
        source.report_at(node.start, node.start + 1, "yaml_tag", message, hint)
        node.broken = True


def _check_spaces(source: Source, node: SourceNode) -> None:
    """Refuse a no-break space that turns an indented line, or a key and its value, into plain text."""
    if "\xa0" in node.spelling:
        line_start = node.start - source.position(node.start)[1] + 1
        if syntax.report_pasted(source, line_start, node.end):
            source.finish()


def _check_comment(source: Source, node: SourceNode) -> None:
    """Refuse a ` #` that cuts a value off at a template or a number, or inside a template or quotes."""
    if not (match := _COMMENT.match(source.text, node.end)):
        return
    comment, text = match[1], node.spelling
    inside = text.rfind("${{") > text.rfind("}}")
    # A remark has a space after its #, and doesn't open with a template.
    has_template = "${{" in comment and (comment[1] != " " or comment[1:].lstrip().startswith("${{"))
    is_numbered = isinstance(node.value, str) and _NUMBERED.match(source.text, max(0, node.end - 2))
    is_in_quotes = source.text[node.start : node.end].count('"') % 2 and comment.count('"') % 2
    if inside or has_template or is_numbered or is_in_quotes:
        hint = syntax.quote(source.text[node.start : match.end()].strip())
        hint = f"If it is a comment, put a space after #. If not: {hint}" if is_numbered else hint
        message = "YAML reads this # as the start of a comment, which cuts the value short."
        source.report_at(*match.span(1), "yaml_comment", message, hint)
        node.broken = True


@structs.define
class _Open:
    """A list or mapping that is still being filled. `key` waits for its value."""

    node: SourceNode
    anchor: str | None
    key: SourceNode | None = None
    merge: SourceNode | None = None


class _Builder:
    """Puts nodes together without recursion, and counts them as they would be with aliases expanded."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self.limits = limits
        self.root = SourceNode(None, 0, 0)
        self._stack: list[_Open] = []
        self._anchors: dict[str, SourceNode] = {}
        self._nodes = 0
        self._characters = 0

    def stop(self, start: int, end: int, code: str, message: str, hint: str) -> None:
        self.source.report_at(start, end, code, message, hint)
        self.source.finish()

    def open(self, node: SourceNode, anchor: str | None) -> None:
        node.height = 1
        self._count(node)
        self._stack.append(_Open(node, anchor))

    def close(self) -> None:
        done = self._stack.pop()
        if done.merge:
            self._merge(done.node, done.merge)
        self._place(done.node, done.anchor)

    def add(self, node: SourceNode, anchor: str | None = None) -> None:
        self._count(node)
        self._place(node, anchor)

    def alias(self, name: str, start: int, end: int) -> None:
        if name in self._anchors:
            self.add(attrs.evolve(self._anchors[name], key=None))
            return
        hint = suggestion(name, list(self._anchors)[-200:]) or "If it is meant as text, put it in quotes."
        self.source.report_at(
            start, end, "yaml_invalid", "No anchor of this name ends above the alias.", hint
        )
        self.add(SourceNode(None, start, end, broken=True))

    def _count(self, node: SourceNode) -> None:
        self._nodes += node.size
        self._characters += node.length
        limits = self.limits
        if len(self._stack) + node.height > limits.nesting:
            self.too_deep(node)
        if self._nodes > limits.nodes:
            self._exceeded(node, f"holds more than {limits.nodes:,} values, with aliases expanded", "nodes")
        if self._characters > max(limits.value_size, limits.file_size):
            size = size_text(max(limits.value_size, limits.file_size))
            self._exceeded(node, f"holds more than {size} of text, with aliases expanded", "value_size")

    def too_deep(self, node: SourceNode) -> None:
        self._exceeded(node, f"is nested more than {self.limits.nesting} levels deep", "nesting")

    def _exceeded(self, node: SourceNode, what: str, limit: str) -> None:
        self.stop(node.start, node.end, "limit_exceeded", f"The file {what}.", raise_limit(limit))

    def _place(self, node: SourceNode, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = node
        if not self._stack:
            self._set_root(node)
            return
        top = self._stack[-1]
        parent = top.node
        parent.size += node.size
        parent.length += node.length
        parent.height = max(parent.height, node.height + 1)
        if isinstance(parent.value, list):
            parent.value.append(node)
        elif top.key is None:
            top.key = node
        else:
            node.key, top.key = top.key, None
            self._enter(top, node.key, node)

    def _set_root(self, node: SourceNode) -> None:
        """Keep the one document that holds something. A stray `---` makes an empty one."""
        if self.root.value is None:
            self.root = node
        elif node.value is not None:
            hint = "Remove the --- above it, or give it a file of its own."
            self.source.report(node, "yaml_invalid", "A second document starts here.", hint)

    def _enter(self, top: _Open, key: SourceNode, node: SourceNode) -> None:
        if not key.is_scalar:
            self._odd_key(top.node, key)
            return
        name = key.value = key.spelling or key.value or ""
        if node.start == node.end and not _COLON.match(self.source.text, key.end):
            self._lone_key(top.node, key)
            return
        first = top.merge if key.spelling == "<<" else top.node.value.get(name)
        if first:
            lines = f"on line {self.source.line_of(first)} and on line {self.source.line_of(node)}"
            hint = "Merge several with <<: [*a, *b]." if key.spelling == "<<" else "Keep one of them."
            self.source.report(key, "duplicate_key", f"The key {name} stands twice: {lines}.", hint)
        elif key.spelling == "<<":
            top.merge = node
        else:
            top.node.value[name] = node

    def _lone_key(self, parent: SourceNode, key: SourceNode) -> None:
        """In `{note: one, two}` YAML would cut the note short, and add a key `two`."""
        is_template = self.source.text.endswith("{", 0, parent.start)
        if not is_template:
            hint = "Inside { }, a comma ends a value. Put a value that holds one in quotes."
            hint = "Put a space after the colon." if ":" in key.value else hint
            self.source.report_at(
                key.start, key.end, "yaml_invalid", "This is read as a key with no value.", hint
            )
        parent.broken = True

    def _odd_key(self, parent: SourceNode, key: SourceNode) -> None:
        if self.source.text.startswith("{{", parent.start):
            self.source.report_at(parent.start, parent.start + 2, "dollar_missing", *syntax.missing_dollar())
        else:
            self.source.report_at(key.start, key.end, "yaml_invalid", "A key must be text.", "Quote it.")
        parent.broken = True

    def _merge(self, node: SourceNode, merged: SourceNode) -> None:
        """The mapping's own keys win, then those of the earlier alias."""
        inherited: dict[str, SourceNode] = {}
        for each in merged.elements or [merged]:
            if not isinstance(each.value, dict):
                message = "<< takes a mapping or a list of mappings."
                self.source.report(merged, "yaml_invalid", message, "Write <<: *name, with an anchor's name.")
            for name, member in each.entries.items():
                inherited.setdefault(name, member)
        node.value = inherited | node.value
