"""What `whyflow check` finds in triggers. A value of the wrong shape has been reported already."""

from __future__ import annotations

import contextlib
from datetime import UTC, datetime
from pathlib import PurePath

import whyflow
from whyflow_scheduler.times import MACROS, expanded, zone_named

_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day of month": "1 to 31",
    "month": "1 to 12, or JAN to DEC",
    "weekday": "0 to 7, or SUN to SAT; 0 and 7 are Sunday",
}
_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)


def check_cron(written: whyflow.Json, checker: whyflow.Checker) -> None:
    if (line := _fixed(written, "cron", checker)) is not None and (fault := _cron_fault(line)):
        checker.problem("cron_invalid", *fault, ("cron",))
    if (name := _fixed(written, "timezone", checker)) is not None and not _is_zone(name):
        checker.problem(
            "timezone_unknown", f"There is no time zone {name[:100]}.", _zone_hint(name), ("timezone",)
        )


def check_every(written: whyflow.Json, checker: whyflow.Checker) -> None:
    if (text := _fixed(written, "every", checker)) is not None:
        with contextlib.suppress(ValueError):
            if whyflow.parse_duration(text) < 1:
                message, hint = "every must be at least 1s.", "To poll faster, use a step with repeat."
                checker.problem("config_invalid", message, hint, ("every",))


def check_files(written: whyflow.Json, checker: whyflow.Checker) -> None:
    patterns = written.get("files")
    if patterns == []:
        checker.problem("config_invalid", "files names no pattern.", "For example: inbox/*.csv", ("files",))
    for index, pattern in enumerate(patterns if isinstance(patterns, list) else [patterns]):
        if isinstance(pattern, str) and (fault := _pattern_fault(pattern)):
            field = ("files", index) if isinstance(patterns, list) else ("files",)
            checker.problem("config_invalid", *fault, field)


def check_on_run(written: whyflow.Json, checker: whyflow.Checker) -> None:
    runs = written.get("on_run")
    for key in ("workflow", "status"):
        if isinstance(runs, dict) and runs.get(key) in ([], ""):
            message = f"{key} is empty, so this trigger would never fire."
            checker.problem("config_invalid", message, "Name at least one, or leave it out.", ("on_run", key))


def _fixed(written: whyflow.Json, key: str, checker: whyflow.Checker) -> str | None:
    value = written.get(key)
    if isinstance(value, str) and "${{" in value:
        hint = "A schedule is checked when it is published, so write it out."
        checker.problem("template_misplaced", f"{key} can't hold a template.", hint, (key,))
        return None
    return value if isinstance(value, str) else None


def _cron_fault(line: str) -> tuple[str, str] | None:
    fields = expanded(line).split()
    if len(fields) == 1 and fields[0].startswith("@"):
        return f"{fields[0][:100]} is not a schedule.", whyflow.suggestion(fields[0][:100], MACROS)
    if len(fields) != len(_FIELDS):
        seconds = " For seconds, use every." if len(fields) == len(_FIELDS) + 1 else ""
        message = f"A cron line has 5 fields, and this one has {len(fields)}."
        return message, f"They are {whyflow.listing(list(_FIELDS))}.{seconds}"
    for index, (name, allowed) in enumerate(_FIELDS.items()):
        if not _fires(["*"] * index + [fields[index]] + ["*"] * (len(fields) - index - 1)):
            hint = f"It takes {allowed}: one value, *, a list (1,3), a rising range (1-5) or a step (*/2)."
            return f"{fields[index][:100]} is not valid as the {name} of a cron line.", hint
    if not _fires(fields):
        return (
            "This cron line never fires: no date fits it.",
            "For the last day of a month, write L as the day.",
        )
    return None


def _fires(fields: list[str]) -> bool:
    from cronsim import CronSim, CronSimError

    try:
        return next(CronSim(" ".join(fields), _ANY_DAY), None) is not None
    except (CronSimError, ValueError, TypeError):
        return False


def _is_zone(name: str) -> bool:
    try:
        zone_named(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _zone_hint(name: str) -> str:
    import zoneinfo

    known, wanted = sorted(zoneinfo.available_timezones()), name[:100].strip().replace(" ", "_")
    if not known:
        return "This system has no time zone database. Install tzdata."
    cities = [each for each in known if each.lower().endswith(f"/{wanted.lower()}")]
    hint = whyflow.suggestion(cities[0] if cities else wanted, known)
    return hint if hint.startswith("Did") else "Write a name such as Europe/Berlin or America/New_York."


def _pattern_fault(pattern: str) -> tuple[str, str] | None:
    if "${{" in pattern:
        return "A pattern can't hold a template.", "Paths are shown in events and logs, so write it out."
    if not PurePath(pattern.strip()).parts or "\0" in pattern:
        return "This pattern names no file.", "For example: inbox/*.csv"
    if any("**" in part and part != "**" for part in PurePath(pattern).parts):
        return "** stands for folders, and only between slashes.", "For example: inbox/**/*.csv"
    if "{" in pattern and "," in pattern:
        return "A pattern can't hold choices in braces.", 'Give a list: ["*.csv", "*.tsv"]'
    return None
