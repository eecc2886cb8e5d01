"""A class or a measure: of the row, or of each of its objects."""

from feedline.roles.base import Role


class Label(Role, name="label"):
    is_label = True
    is_list = True
