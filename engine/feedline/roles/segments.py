"""For each token of a packed row, the number of its document from 1, and 0 on padding."""

from feedline.roles.base import Role


class Segments(Role, name="segments"):
    is_list = True
