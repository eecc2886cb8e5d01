"""The ids that a language model is to predict, beside a column of tokens."""

from __future__ import annotations

from typing import Any

from feedline.data import TensorSpec
from feedline.roles.tokens import Tokens

NOT_LEARNT = -100
"""The label that PyTorch's and MindSpore's cross entropy pass over."""


class TokenLabels(Tokens, name="token_labels"):
    def pad_value(self, spec: TensorSpec) -> Any:
        return NOT_LEARNT
