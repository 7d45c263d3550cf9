"""A file's text, the nodes that were read from it, and the problems that were found in it."""

from __future__ import annotations

import bisect
import itertools
import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs

from whyflow import structs
from whyflow.configs.shapes import ANY, Inspection, Shape
from whyflow.failures import Invalid, Problem
from whyflow.values import Json, Keys, path_text
from whyflow.words import nearest, size_text
from whyflow.workflow.definition import Places

MOST_PROBLEMS = 500
_LONGEST_LINE = 1000
_LONGEST_MESSAGE = 600
_LONGEST_PLACE = 500


@structs.define(eq=False)
class SourceNode:
    """A value at the characters `start:end` of a file. A list holds nodes, and so does a dict.

    spelling: an unquoted scalar as it was typed. key: the key that it stands under.
    broken: a problem with how it was written has been reported, so its value means nothing.
    size, length, height: its nodes, characters and levels, with aliases expanded.
    """

    value: Any
    start: int
    end: int
    spelling: str = ""
    key: SourceNode | None = None
    broken: bool = False
    size: int = 1
    length: int = 0
    height: int = 0

    @property
    def entries(self) -> dict[str, SourceNode]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def elements(self) -> list[SourceNode]:
        return self.value if isinstance(self.value, list) else []

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.value, list | dict)

    @property
    def label(self) -> SourceNode:
        """Its key, or itself if it has none."""
        return self.key or self

    def holding(self, value: Any) -> SourceNode:
        """Another value in the same place."""
        return SourceNode(value, self.start, self.end, key=self.key, broken=self.broken)

    def without(self, *keys: str) -> SourceNode:
        return self.holding({key: node for key, node in self.entries.items() if key not in keys})

    def at(self, path: Keys) -> SourceNode:
        """The node at a path, or the last one on the way to it."""
        node = self
        for key in path:
            if key not in (range(len(node.elements)) if isinstance(key, int) else node.entries):
                break
            node = node.value[key]
        return node

    def json(self, shape: Shape = ANY) -> Json:
        """The plain value. Where the shape expects text, an unquoted scalar keeps its spelling."""
        value = self.value
        if isinstance(value, dict):
            return {key: node.json(shape.member(value, key)) for key, node in value.items()}
        if isinstance(value, list):
            return [node.json(shape.member(value, index)) for index, node in enumerate(value)]
        return self.spelling if self.spelling and shape.spells(value) else value

    def texts(self) -> Iterator[SourceNode]:
        """Every text in it, keys aside."""
        if isinstance(self.value, str):
            yield self
        for node in self.elements or self.entries.values():
            yield from node.texts()


class UnreadableFile(Exception):
    """A file has no text to give."""

    def __init__(self, code: str, message: str, hint: str = "", line: int | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(code, message, hint, line=line)


def read_text(path: str, name: str, limit: str, size: int, pipes: bool = False) -> str:
    """A file's text, with plain line ends. `name` is for messages, and `limit` names the setting."""
    try:
        if os.path.isdir(path):
            raise UnreadableFile("file_unreadable", f"{name} is a folder.", "Name a file in it.")
        if not pipes and os.path.exists(path) and not os.path.isfile(path):
            raise UnreadableFile(
                "file_unreadable", f"{name} is not a regular file.", "Save it to a file first."
            )
        with open(path, "rb") as file:
            data = file.read(size + 1)
    except FileNotFoundError:
        raise UnreadableFile("file_missing", f"There is no file {name}.", _similar_file(path, name)) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableFile("file_unreadable", f"{name} can't be read: {reason}.") from None
    return text_of(data, name, limit, size)


def text_of(data: bytes, name: str, limit: str, size: int) -> str:
    if len(data) > size:
        message = f"{name} is larger than the limit of {size_text(size)}."
        raise UnreadableFile("limit_exceeded", message, raise_limit(limit))
    return _decoded(data, name).replace("\r\n", "\n").replace("\r", "\n")


def raise_limit(name: str) -> str:
    return f"To allow more, raise limits.{name} in settings.yaml."


def _decoded(data: bytes, name: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableFile(
            "file_unreadable", f"{name} is not UTF-8 text.", "Save it as UTF-8.", line
        ) from None


def _similar_file(path: str, name: str) -> str:
    folder, base = os.path.split(path)
    try:
        meant = nearest(base, os.listdir(folder or ".")[:2000])
    except OSError:
        return "Its folder doesn't exist either."
    return f"Did you mean {os.path.join(os.path.dirname(name), meant)}?" if meant and meant != base else ""


def _without_credentials(problems: list[Problem]) -> Iterator[Problem]:
    """No problem quotes one, since problems end up in the logs of CI."""
    from whyflow.secrets.credentials import evident_credentials, random_words

    refused = {(each.file, each.line) for each in problems if each.code == "credential_in_file"}
    for each in problems:
        line = each.source_line
        # A line with a mistake can't say which of its words is a credential, so any that could be counts.
        suspects = [line[start:end] for start, end in evident_credentials(line)] + random_words(line)
        shown = "" if (each.file, each.line) in refused else _starred(line, suspects)
        message, hint = _starred(each.message, suspects), _starred(each.hint, suspects)
        yield attrs.evolve(each, message=message, hint=hint, source_line=shown)


def _starred(text: str, words: list[str]) -> str:
    """At the same length, so that a column still points to its place."""
    for word in words:
        text = text.replace(word, "*" * len(word))
    return text


class Source:
    """One file being checked. `name` is its path as the user would type it."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.problems: dict[Problem, None] = {}

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def line_of(self, node: SourceNode) -> int:
        return self.position(node.label.start)[0]

    def places(self, node: SourceNode) -> Places:
        """Where a node and everything in it stands."""
        places = {"": self.position(node.start)}
        pending = [("", node)]
        while pending:
            name, node = pending.pop()
            members = enumerate(node.value) if node.elements else node.entries.items()
            for key, member in members:
                inner = name + ("." if name and isinstance(key, str) else "") + path_text((key,))
                places[inner] = self.position(member.start)
                if not member.is_scalar and len(inner) < _LONGEST_PLACE:
                    pending.append((inner, member))
        return places

    def report(
        self, node: SourceNode, code: str, message: str, hint: str = "", span: tuple[int, int] | None = None
    ) -> None:
        """Note a problem with a node, or with the characters `span` of its text."""
        if node.broken:
            return
        if not node.is_scalar or node.start == node.end:
            first = next(iter(node.entries.values()), None)
            node = node.key or (first.label if first and first.start >= node.start else node)
        start, end = self._within(node, *span) if span else (node.start, node.end)
        self.report_at(start, end, code, message, hint)

    def report_at(self, start: int, end: int, code: str, message: str, hint: str = "") -> None:
        """Raises Invalid once there are too many problems to be of use."""
        line, column = self.position(start)
        text = self.lines[line - 1]
        width = max(1, min(end - start, len(text) - column + 1))
        shown = "" if len(text) > _LONGEST_LINE else text
        self.add(Problem(code, _cut(message), _cut(hint), self.name, line, column, shown, width))

    def add(self, problem: Problem) -> None:
        self.problems[problem] = None
        if len(self.problems) >= MOST_PROBLEMS:
            message = f"Checking stopped after {MOST_PROBLEMS} problems."
            raise Invalid(
                [*self.sorted(), Problem("limit_exceeded", message, "Mend these first.", self.name)]
            )

    def sorted(self) -> list[Problem]:
        """This file's problems from the top down, then those of the files that it includes."""
        return sorted(
            _without_credentials(list(self.problems)),
            key=lambda p: (p.file != self.name, p.file or "", p.line or 0, p.column or 0),
        )

    def finish(self) -> None:
        if self.problems:
            raise Invalid(self.sorted())

    def inspect(self, node: SourceNode, shape: Shape, found: Inspection, value: Json) -> Any:
        """Inspect the value of a node, and report each misfit where it stands."""
        result = shape.inspect(value, (), found)
        for misfit in found.misfits:
            target = node.at(misfit.path)
            self.report(target.label if misfit.on_key else target, misfit.code, misfit.message, misfit.hint)
        return result

    def read(self, node: SourceNode, shape: Shape, *under: str | int, whole: str = "") -> Any:
        """A literal value of the given shape, or UNKNOWN. `under` or `whole` name it in messages."""
        return self.inspect(node, shape, Inspection(under, whole), node.json(shape))

    def _within(self, node: SourceNode, start: int, end: int) -> tuple[int, int]:
        """Find a stretch of a scalar's text in the file, where quoting and folding have shifted it."""
        text = node.spelling or str(node.value)
        token = text[start:end].split("\n")[0]
        begin = node.start
        if header := re.compile(r"(&\S+\s+)?[|>].*").match(self.text, begin, node.end):
            begin = header.end()
        for needle in (token, token.replace("'", "''"), token.replace('"', '\\"')) if token else ():
            matches = re.compile(re.escape(needle)).finditer(self.text, begin, node.end)
            if match := next(itertools.islice(matches, text.count(token, 0, start), None), None):
                return match.span()
        return node.start, node.end


def _cut(text: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]}…{text[-half:]}"
