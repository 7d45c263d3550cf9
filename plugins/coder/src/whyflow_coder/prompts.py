"""What the step tells an agent, and how it reads the data in an answer."""

from __future__ import annotations

import contextlib
import re

import whyflow
from whyflow import Json
from whyflow_coder.config import Coder

_FENCE = re.compile(r"^[ \t]*```(?:json)?[ \t]*$", re.IGNORECASE | re.MULTILINE)


def task(config: Coder) -> str:
    if config.output_schema is None:
        return config.prompt
    return (
        f"{config.prompt}\n\nEnd your last message with the result, in a ```json block that fits this "
        f"JSON Schema:\n{whyflow.json_text(config.output_schema)}"
    )


def recalling(history: list[list[str]]) -> str:
    told = (f"Task: {prompt}\nAnswer: {answer}" for prompt, answer in history)
    return "\n\n".join(["The files hold the work on these earlier tasks.", *told, "Now to the present one."])


def starting_over(config: Coder) -> str:
    return f"{task(config)}\n\nAn earlier try was interrupted, and the files may hold some of its work."


def going_on(config: Coder) -> str:
    # The agent may have been ended before it saved the task.
    return f"You were interrupted. Check what is done already, and go on with the task:\n\n{task(config)}"


def decided(action: Json, decision: whyflow.Decision) -> str:
    said = f"\nThey said: {decision.comment}" if decision.comment else ""
    verdict = (
        "approved it. Make that call again now, with exactly the same arguments, and go on."
        if decision.verdict == "approved"
        else "rejected it. Don't do it, in this way or another. Go on without it."
    )
    return f"This action was held back for a person:\n{whyflow.json_text(action)}\nThey {verdict}{said}"


def repairing(fault: str) -> str:
    return f"Your result can't be used. {fault}\nGive it again, in a ```json block that fits the schema."


def data_in(answer: str, schema: dict[str, Json]) -> Json:
    """Raises `ValueError` with words for the agent and for people alike."""
    fences = list(_FENCE.finditer(answer))
    blocks = [answer[fences[-2].end() : fences[-1].start()]] if len(fences) > 1 else []
    for text in (*blocks, answer):
        with contextlib.suppress(ValueError):
            data = whyflow.parse_json(text)
            break
    else:
        raise ValueError("The answer doesn't end with a block of valid JSON.")
    if faults := whyflow.schema_faults(schema, data, formats=True):
        raise ValueError(" ".join(each.message for each in faults[:10]))
    return data
