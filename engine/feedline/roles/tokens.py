"""A sequence of tokens or of their ids."""

from feedline.roles.base import Role


class Tokens(Role, name="tokens"):
    is_tokens = True
    is_list = True
    class_noun = "tokens"
