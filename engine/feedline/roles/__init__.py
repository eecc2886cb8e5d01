"""What columns hold. A role is a class in a file of its own: see docs/roles.md."""

from feedline.roles.base import Motion, Role, role_of

__all__ = ["Motion", "Role", "role_of"]
