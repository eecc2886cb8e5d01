"""A string."""

from feedline.roles.base import Role


class Text(Role, name="text"):
    survives_code = False
