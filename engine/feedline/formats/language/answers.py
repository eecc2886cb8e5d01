"""Finding the assistant's words in a rendered conversation.

The text is never searched for them, since a question may hold the same words. Their place comes from the
template's `{% generation %}` marks; or from a second rendering with a stand-in for each answer; or, for tool
calls and reasoning, from what the template's loop wrote while it was at that message.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

from feedline.errors import DataError
from feedline.formats.language.conversation import Conversation, Message
from feedline.formats.language.template import Template, TemplateLimitError, Traced

Span: TypeAlias = tuple[int, int]

_STAND_IN = re.compile("\ufdd2(\\d+)\ufdd3")
_BESIDE_WORDS = ("tool_calls", "function_call", "tool_plan", "reasoning_content")


def _stand_in(number: int) -> str:
    return f"\ufdd2{number}\ufdd3"


def _uncertain(why: str) -> DataError:
    return DataError(
        f"the assistant's words cannot be found with certainty: {why}. Give a template that has "
        "{% generation %} and {% endgeneration %} around them."
    )


@dataclass
class _Frame:
    """What a template writes around an answer."""

    headers: set[str]
    """What its loop may write before the words."""
    ends: set[str]
    """End-of-turn tokens."""
    trailers: set[str]
    """What its loop may write after such a token."""


class AnswerFinder:
    """`tokens` are the tokenizer's added ones, and `variables` the template's."""

    def __init__(self, template: Template, variables: Mapping[str, Any], tokens: Iterable[str]) -> None:
        self._template, self._variables = template, variables
        self._tokens = tuple(sorted((t for t in tokens if t.strip()), key=len, reverse=True))
        self._frame = _Frame(set(), {variables["eos_token"]} if "eos_token" in variables else set(), set())
        for as_parts in (False, True):  # templates for images and text take a list of parts
            try:
                if self._learn_frame(as_parts):
                    break
            except TemplateLimitError:
                raise
            except DataError:
                continue

    @property
    def ends(self) -> list[str]:
        """What may end an answer."""
        return sorted(self._frame.ends)

    def find(self, conversation: Conversation) -> tuple[str, list[Span]]:
        """The text, and the places in it of the answers to learn, each with its end-of-turn token."""
        messages, variables = conversation.messages, {**self._variables, "tools": conversation.tools}
        text = self._template.render(messages, variables)
        answers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
        if self._template.has_generation_marks:
            spans = self._traced(messages, variables, text).generated
            if sum(conversation.learnt) == len(answers):
                return text, spans
            if len(spans) != len(answers):
                raise DataError(
                    "its template does not mark one stretch for each answer, so none can be left out."
                )
        else:
            spans = self._by_stand_ins(messages, variables, text, answers) or self._by_loop(
                messages, variables, text, answers
            )
        return text, [
            span for span, number in zip(spans, answers, strict=True) if conversation.learnt[number]
        ]

    def _traced(self, messages: list[Message], variables: Mapping[str, Any], text: str) -> Traced:
        traced = self._template.trace(messages, variables)
        if traced.text != text:
            raise _uncertain("the template changes them after it has written them")
        return traced

    def _by_stand_ins(
        self, messages: list[Message], variables: Mapping[str, Any], text: str, answers: list[int]
    ) -> list[Span] | None:
        """None unless the text is just the rendering of stand-ins with each answer's words in their place."""
        words, replaced = [], list(messages)
        for number in answers:
            if (said := _only_words(messages[number])) is None:
                return None
            words.append(said)
            replaced[number] = _saying(messages[number], _stand_in(number))
        parts = _STAND_IN.split(self._template.render(replaced, variables))
        if list(map(int, parts[1::2])) != answers or not text.startswith(parts[0]):
            return None
        spans, at = [], len(parts[0])
        for said, after in zip(words, parts[2::2], strict=True):
            forms = (said, said.lstrip(), said.rstrip(), said.strip())
            if (form := next((f for f in forms if text.startswith(f + after, at)), None)) is None:
                return None
            spans.append((at, at + len(form) + self._end_of_turn(after)))
            at += len(form) + len(after)
        return spans if at == len(text) else None

    def _by_loop(
        self, messages: list[Message], variables: Mapping[str, Any], text: str, answers: list[int]
    ) -> list[Span]:
        if not answers:
            return []
        written = _by_message(self._traced(messages, variables, text))
        spans = [self._within(text, written.get(number, []), messages[number], number) for number in answers]
        # A template may write a tool's result, or a later question, while its loop is at an answer.
        others = [m if m["role"] == "assistant" else _followed_by(m, _stand_in(0)) for m in messages]
        again = self._template.trace(others, variables)
        places = _by_message(again)
        for number in answers:
            if any(_stand_in(0) in again.text[start:stop] for start, stop in places.get(number, [])):
                raise _uncertain(f"the template writes other messages as part of message {number + 1}")
        return spans

    def _within(self, text: str, places: Sequence[Span], message: Message, number: int) -> Span:
        """The words among all that was written for one answer."""
        if len(places) != 1:
            raise _uncertain(f"the template does not write message {number + 1} in one place")
        start, stop = places[0]
        turn, frame = text[start:stop], self._frame
        trailer = max((each for each in frame.trailers if turn.endswith(each)), key=len, default="")
        body = turn.removesuffix(trailer).rstrip()
        following = 0 if body.endswith(tuple(frame.ends)) else self._end_of_turn(text[stop : stop + 200])
        stop = stop + following if following else start + len(body)
        said = (_only_words(message) or "").strip()
        for end in (*sorted(frame.ends, key=len, reverse=True), "") if said else ():
            if (before := text[start:stop].removesuffix(end).rstrip()).endswith(said):
                return start + len(before) - len(said), stop
        headers = [each for each in frame.headers if turn.startswith(each)]
        if not headers:
            raise _uncertain(f"message {number + 1} does not begin as the template's other answers do")
        return start + max(map(len, headers)), stop

    def _end_of_turn(self, after: str) -> int:
        """How much of the text after an answer belongs to it."""
        rest = after.lstrip()
        found = [end for end in self._frame.ends if rest.startswith(end)]
        return len(after) - len(rest) + max(map(len, found)) if found else 0

    def _learn_frame(self, as_parts: bool) -> bool:
        """From a made-up conversation of two questions and answers."""
        blank = {"content": [{"type": "text", "text": ""}] if as_parts else ""}
        roles = ("user", "assistant") * 2
        messages = [_saying({"role": role, **blank}, _stand_in(n)) for n, role in enumerate(roles)]
        variables, frame = {**self._variables, "tools": None}, self._frame
        parts = _STAND_IN.split(self._template.render(messages, variables))
        if parts[1::2] != ["0", "1", "2", "3"] or "'text'" in parts[0]:
            return False
        opening, asked, between, last = (parts[n].strip() for n in (0, 2, 4, 8))
        frame.ends.update(self._through_first_token(last) or ([last] if last else []))
        for token in set(self._through_first_token(between)).intersection(self._tokens):
            if asked.startswith(token) or not opening.endswith(between):  # else it opens the next question
                frame.ends.add(token)
        prompted = ""
        with suppress(DataError):
            prompted = self._template.render(messages[:3], {**variables, "add_generation_prompt": True})
        self._learn_loop(self._template.trace(messages, variables), prompted.partition(_stand_in(2))[2], last)
        return True

    def _learn_loop(self, traced: Traced, prompt: str, last: str) -> None:
        """`prompt` follows a question where a model is to answer it, and `last` follows the last answer."""
        frame = self._frame
        for number, start, stop in traced.by_message:
            header, found, after = traced.text[start:stop].partition(_stand_in(number))
            if not found or number % 2 == 0:
                continue
            closing = after.strip()
            if number == 1 and closing.endswith(self._tokens) and last.startswith(closing):
                frame.ends.add(closing)  # it may be several tokens
            frame.trailers.add(after[self._end_of_turn(after) :])
            frame.headers.add(header)
            closer = traced.text[:start].rpartition(_stand_in(number - 1))[2]
            if prompt.startswith(closer) and (opener := prompt[len(closer) :]):
                frame.headers |= {opener, _common_start(header, opener)}

    def _through_first_token(self, text: str) -> list[str]:
        places = [(at, -len(token)) for token in self._tokens if (at := text.find(token)) >= 0]
        return [text[: at - size] for at, size in sorted(places)[:1]]


def _common_start(first: str, second: str) -> str:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return first[: next(differing, len(second))]


def _by_message(traced: Traced) -> dict[int, list[Span]]:
    places: dict[int, list[Span]] = {}
    for number, start, stop in traced.by_message:
        if traced.text[start:stop].strip():
            places.setdefault(number, []).append((start, stop))
    return places


def texts_in(content: Any) -> Iterator[str]:
    """A message's content is a text, or a list of parts of which some are texts."""
    for part in content if isinstance(content, list) else [content]:
        if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
            yield text


def _only_words(message: Message) -> str | None:
    """Its text, if it has one and nothing else that a template would write."""
    content = message.get("content")
    if any(map(message.get, _BESIDE_WORDS)):
        return None
    texts = list(texts_in(content))
    return texts[0] if len(texts) == 1 and (isinstance(content, str) or len(content or ()) == 1) else None


def _saying(message: Message, text: str) -> Message:
    return {
        **message,
        "content": [{"type": "text", "text": text}] if isinstance(message["content"], list) else text,
    }


def _followed_by(message: Message, text: str) -> Message:
    content = message.get("content")
    if isinstance(content, list):
        return {**message, "content": [*content, {"type": "text", "text": text}]}
    return {**message, "content": content + text} if isinstance(content, str) else message
