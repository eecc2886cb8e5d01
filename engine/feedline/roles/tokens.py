"""A sequence of tokens or of their ids.

The details that a column of ids may have:

- `spelling` and `special`: how its `class_names` spell text, and the special ones' ids, as one text.
- `start`, `end` and `turn_ends`: the tokenizer's start and end tokens, and those that end an answer.
- `last`: the token that every row is known to end with, as an id or as text.
- `cut_at`: the length to which longer rows were cut.
- `separator` and `padded`: what a pack has put after each document, and whether it fills blocks with padding.
"""

from feedline.roles.base import Role


class Tokens(Role, name="tokens"):
    is_tokens = True
    is_list = True
    class_noun = "tokens"
