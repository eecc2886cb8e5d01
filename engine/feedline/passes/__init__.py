"""Passes rewrite a plan before it runs. `order.py` lists them; each has a file of its own."""

from feedline.passes.base import NodePass, Pass, PassResult, TreePass

__all__ = ["NodePass", "Pass", "PassResult", "TreePass"]
