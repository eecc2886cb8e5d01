"""Where a model's folder keeps its chat templates."""

from __future__ import annotations

from typing import Any

from feedline.errors import PlanError
from feedline.formats.language.tokenizer import TokenizerFile, read_settings, read_text


def template_sources(tokenizer: TokenizerFile) -> dict[str, str]:
    """By name: "default", and "tool_use" where conversations with tools have one of their own."""
    folder, stored = tokenizer.file.parent, tokenizer.settings.get("chat_template")
    files = {"default": "chat_template.jinja", "tool_use": "additional_chat_templates/tool_use.jinja"}
    found = {name: read_text(folder / file) for name, file in files.items() if (folder / file).is_file()}
    if not found and not stored and (older := folder / "chat_template.json").is_file():
        stored = read_settings(older).get("chat_template")
    if isinstance(stored, list):
        stored = {each.get("name"): each.get("template") for each in stored if isinstance(each, dict)}
    named: dict[Any, Any] = found or (stored if isinstance(stored, dict) else {"default": stored})
    if not isinstance(named.get("default"), str):
        raise PlanError(
            "the model has no chat template, in chat_template.jinja or tokenizer_config.json. "
            "Choose a model made for chat, or set template.",
            place=str(folder),
        )
    return {name: source for name in files if isinstance(source := named.get(name), str)}
