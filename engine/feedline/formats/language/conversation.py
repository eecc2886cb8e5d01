"""The ways in which datasets store a conversation, brought to the one that chat templates take."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from feedline.errors import DataError

Message: TypeAlias = dict[str, Any]

ROLES = ("system", "developer", "user", "assistant", "tool", "ipython", "function")
_SHAREGPT_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "assistant", "bot", "model", "bard", "bing"), "assistant"),
    **dict.fromkeys(("observation", "function_response", "tool"), "tool"),
    "system": "system",
}
_REASONING = ("reasoning_content", "thinking", "reasoning")
_OBJECTS = re.compile(r"null$|\[\s*(\]$|\{)")
"""What a JSON column holds where its messages or tools are missing or faulty."""
_ADVICE = 'Declare the column with types={"NAME": "json"}, or give two columns: a prompt and a completion.'


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    learnt: list[bool]
    """For each message, whether a model should learn to write it."""
    tools: list[Any] | None = None


def read_conversation(cells: Sequence[str]) -> Conversation:
    """From messages, perhaps with more messages as the completion, and tools; or from plain texts."""
    if len(cells) > 1 and not _are_messages(_parsed(cells[0], strict=False)):
        if _are_messages(_parsed(cells[1], strict=False)):
            raise DataError("the second column holds messages, but the first does not. Give both in one way.")
        if not all(map(_OBJECTS.match, cells)):
            return _from_texts(cells)
    first, *others = map(_parsed, cells)
    if isinstance(first, dict):
        return _from_record(first)
    completion = others.pop(0) if others and _are_messages(others[0]) else None
    if len(others) > 1:
        raise DataError("the second of three columns must hold the completion's messages.")
    return _from_messages(first, completion, others[0] if others else None)


def tools_from(value: Any) -> list[Any] | None:
    tools = _parsed(value) if isinstance(value, str) else value
    if tools is not None and not (isinstance(tools, list) and all(isinstance(t, dict) for t in tools)):
        raise DataError(f"tools must be a list of JSON objects, not {reprlib.repr(tools)}.")
    return tools or None


def _parsed(text: str, strict: bool = True) -> Any:
    try:
        return json.loads(text) if text.strip() else None
    except (ValueError, RecursionError):
        if strict:
            raise DataError(f"{reprlib.repr(text)} is not JSON. {_ADVICE}") from None
        return None


def _are_messages(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and ("role" in first or "from" in first)


def _from_texts(texts: Sequence[str]) -> Conversation:
    turns = zip(("system", "user", "assistant")[-len(texts) :], texts, strict=True)
    messages = [{"role": role, "content": text} for role, text in turns if text or role != "system"]
    return _from_messages(messages, None, None)


def _from_record(record: dict[str, Any]) -> Conversation:
    """A whole row in one cell."""
    if (messages := record.get("messages") or record.get("conversations")) is not None:
        return _from_messages(messages, None, record.get("tools"))
    prompt, completion = record.get("prompt"), record.get("completion")
    if isinstance(prompt, str) and isinstance(completion, str):
        return _from_texts([prompt, completion])
    if prompt is None or completion is None:
        raise DataError(
            f"it needs messages, or a prompt and a completion, but has {reprlib.repr(list(record))}."
        )
    return _from_messages(prompt, completion, record.get("tools"))


def _from_messages(prompt: Any, completion: Any, tools: Any) -> Conversation:
    """With a completion, only its answers are learnt. A `weight` of 0 leaves out one answer."""
    for part in [prompt] if completion is None else [prompt, completion]:
        if not isinstance(part, list) or not part:
            raise DataError(f"it needs a list of messages, not {reprlib.repr(part)}. {_ADVICE}")
    messages = [_message(each, number) for number, each in enumerate([*prompt, *(completion or ())], 1)]
    first = 0 if completion is None else len(prompt)
    learnt = [
        message.pop("weight", 1) != 0 and message["role"] == "assistant" and number >= first
        for number, message in enumerate(messages)
    ]
    return Conversation(messages, learnt, tools_from(tools))


def _message(stored: Any, number: int) -> Message:
    """Nulls are left out, as transformers does: a table gives every message the keys that any has."""
    message = {k: v for k, v in stored.items() if v is not None} if isinstance(stored, dict) else {}
    if "role" not in message and "from" in message and "value" in message:
        speaker, value = str(message.pop("from")).lower(), message.pop("value")
        if speaker == "function_call":
            calls = _parsed(value) if isinstance(value, str) else value
            calls = [
                {"type": "function", "function": c} for c in (calls if isinstance(calls, list) else [calls])
            ]
            return {"role": "assistant", "content": "", "tool_calls": calls, **message}
        if speaker not in _SHAREGPT_ROLES:
            raise DataError(f"message {number} is from {speaker!r}. Rename it to human, gpt or system.")
        message = {"role": _SHAREGPT_ROLES[speaker], "content": value, **message}
    if not isinstance(message.get("role"), str):
        raise DataError(
            f'message {number} needs "role" and "content", or "from" and "value", not {reprlib.repr(stored)}.'
        )
    if (usual := message["role"].strip().lower()) in ROLES:
        message["role"] = usual
    if (reasoning := next((message[key] for key in _REASONING if key in message), None)) is not None:
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}  # templates read either
    return message
