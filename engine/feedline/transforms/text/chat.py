"""Conversations as a model's ids, with labels for what the assistant says."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._extras import require
from feedline.data import Array, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.language.alignment import covering
from feedline.formats.language.chat_files import template_sources
from feedline.formats.language.conversation import ROLES, Conversation, read_conversation, tools_from
from feedline.formats.language.tokenizer import TokenizerFile, open_tokenizer
from feedline.notices import notify
from feedline.ops import Draws, PathLike, param
from feedline.roles.token_labels import NOT_LEARNT
from feedline.transforms.text._base import TextTransform, check, one_string

if TYPE_CHECKING:
    from feedline.formats.language.answers import AnswerFinder

_USUAL_COLUMNS = (
    ("messages", "tools"), ("messages",), ("conversations", "tools"), ("conversations",),
    ("prompt", "completion"),
)  # fmt: skip
_WORD = re.compile(r"[A-Za-z0-9]+")


class ChatTemplate(TextTransform):
    """Render a conversation with a model's chat template. It gives the ids, and labels for the answers.

    It takes a JSON column of messages, and perhaps one of tools; or a prompt and a completion. The labels are
    the ids of the assistant's words and end-of-turn tokens, and -100 elsewhere. They are not shifted.
    """

    accepts = ("text",)
    output_names = ("input_ids", "labels")
    model_folder: PathLike = param("The model's folder, with its tokenizer.json.", editor="folder")
    template: str | None = param(
        "A Jinja template to use in place of the model's.", default=None, editor="multiline"
    )
    tools: str | None = param(
        "Tools for rows that have none of their own, as a JSON list.", default=None, editor="multiline"
    )
    variables: Mapping[str, Any] = param("More values for the template, such as enable_thinking.", default={})
    today: str | None = param("The date for templates that write one, such as 2025-01-31.", default=None)

    def _assign(self, values: Any) -> None:
        if isinstance(values.get("tools"), list | tuple):
            try:
                values = {**values, "tools": json.dumps(values["tools"], ensure_ascii=False)}
            except TypeError:
                raise PlanError("give each of the tools as its JSON schema, a dict.") from None
        super()._assign(values)

    def validate(self) -> None:
        try:
            tools_from(self.tools)
            date.fromisoformat(self.today or "2025-01-31")
        except DataError:
            raise PlanError("tools must be a JSON list, with an object for each tool.") from None
        except ValueError:
            raise PlanError(f"today must be a date such as 2025-01-31, not {self.today!r}.") from None

    @cached_property
    def _file(self) -> TokenizerFile:
        return open_tokenizer(self.model_folder)

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {"default": self.template} if self.template else template_sources(self._file)

    @cached_property
    def _tools(self) -> list[Any] | None:
        return tools_from(self.tools)

    @cached_property
    def _finders(self) -> dict[str, AnswerFinder]:
        require("jinja2", "tokenizers")
        from feedline.formats.language.answers import AnswerFinder
        from feedline.formats.language.template import Template

        now = datetime.fromisoformat(self.today) if self.today else datetime.now()
        given = {"documents": None, "add_generation_prompt": False, "strftime_now": now.strftime}
        variables = {**self._file.special_tokens, **given, **self.variables}
        tokens, place = [token.content for token in self._file.added.values()], str(self._file.file.parent)
        try:
            return {
                name: AnswerFinder(Template(source, place), variables, tokens)
                for name, source in self._sources.items()
            }
        except DataError as error:
            raise PlanError(error.reason, place=place) from None

    def content_digest(self) -> str:
        content = [self._file.digest, self._sources, self._file.special_tokens]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def default_columns(self, schema: Schema) -> list[str]:
        usual = (list(names) for names in _USUAL_COLUMNS if set(names) <= schema.keys())
        whole = [name for name, spec in schema.items() if spec.is_text and spec.role is None]
        return next(usual, (_speaker_columns(schema) or whole)[:1])  # a column of speakers is refused

    def output_count(self, inputs: int) -> int:
        return 2

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if len(specs) > 3:
            raise PlanError(
                "it takes messages and tools, or a prompt and a completion. Choose fewer columns."
            )
        for spec in specs:
            if spec.is_text and len(spec.shape or ()) > spec.batch_dims:
                raise PlanError(
                    'it needs each conversation whole. Give its column the type "json" in the source, as in '
                    'types={"messages": "json"}.'
                )
            check(spec, (0,))
        ids = self._file.spec.with_details(turn_ends=self._turn_ends)
        return [ids, ids.replace(role="token_labels", pad_value=NOT_LEARNT)]

    @cached_property
    def _turn_ends(self) -> str:
        ends = [end for finder in self._finders.values() for end in finder.ends]
        return " ".join(sorted({str(ids[-1]) for ids in self._file.encode(ends, False) if len(ids)}))

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        row = read_conversation(list(map(one_string, values)))
        row = Conversation(row.messages, row.learnt, row.tools or self._tools)
        name = "tool_use" if row.tools and "tool_use" in self._finders else "default"
        text, spans = self._finders[name].find(row)
        try:
            ids = self._file.encode([text], False)[0]
        except TypeError:
            raise DataError("the text holds half of a surrogate pair, which is no character.") from None
        self._notify_of(row, text, "".join(text[start:stop] for start, stop in spans), self._sources[name])
        return [ids, np.where(covering(self._file, text, ids, spans), ids, np.int32(NOT_LEARNT))]

    def __call__(self, *values: Any) -> Any:
        """Apply it at once, to lists of messages and tools or to their JSON."""
        return super().__call__(*(json.dumps(v) if isinstance(v, list | dict) else v for v in values))

    def _notify_of(self, row: Conversation, text: str, learnt: str, source: str) -> None:
        """Templates pass over what they were not written for."""
        from feedline.formats.language.answers import texts_in

        answers = compress(row.messages, row.learnt)
        calls = [call for message in answers for call in _listed(message.get("tool_calls"))]
        for key, entries, written in (("tools", row.tools, text), ("tool_calls", calls, learnt)):
            if entries and (key not in source or _function_name(entries[0]) not in written):
                notify(key, f"The template does not write the {key}, so they are left out of the text.")
        if (last := row.messages[-1]["role"]) not in ROLES:
            notify(
                "speaker", f"A row ends with words from {last!r}, but only those from 'assistant' are learnt."
            )
        at, text = 0, text.lower()
        for message in row.messages:
            words = _WORD.findall(
                "".join(texts_in(message.get("content")))[-40:].rpartition("</think>")[2].lower()
            )
            if words and (at := text.find(words[-1], at)) < 0 and (at := text.find(words[-1])) < 0:
                notify("role", f"The template leaves out the words of a message from {message['role']!r}.")
                break
        if self._file.settings.get("sanitize_control_tokens"):
            said = "\n".join(part for message in row.messages for part in texts_in(message.get("content")))
            if any(token.content in said for token in self._file.added.values()):
                notify(
                    "control",
                    "A message holds one of the model's added tokens, and gets its id. transformers may "
                    "encode it as plain text, since the model sets sanitize_control_tokens.",
                )
        if self.today is None and "strftime_now" in source and "date_string" not in self.variables:
            notify("date", "The template writes today's date, so the ids differ from day to day. Set today.")


def split_conversations(schema: Schema) -> list[str]:
    """The conversations, and their tools, that a table gives as a column for each key."""
    names = list(dict.fromkeys(name.rpartition(".")[0] for name in _speaker_columns(schema)))
    return names + ["tools"] * (bool(names) and any(name.startswith("tools.") for name in schema))


def _speaker_columns(schema: Schema) -> list[str]:
    return [
        name
        for name, spec in schema.items()
        if name.endswith((".role", ".from")) and spec.is_text and len(spec.shape or ()) == spec.batch_dims + 1
        if any(other.startswith((f"{name[:-5]}.content", f"{name[:-5]}.value")) for other in schema)
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _function_name(entry: Any) -> str:
    function = entry.get("function", entry) if isinstance(entry, dict) else None
    return str(function.get("name", "")) if isinstance(function, dict) else ""
