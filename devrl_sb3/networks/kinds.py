"""What a learner lists under ``networks``."""

from dataclasses import dataclass
from typing import ClassVar


class Kind:
    #: What the policy calls it.
    role: ClassVar[str]


class Actor(Kind):
    """π(s), of shape (B, d), in [-1, 1]. Every learner has one, named ``"actor"``. It learns at ``learning_rate``."""

    role = "actor"


class V(Kind):
    """V(s), of shape (B,). It learns at ``critic_learning_rate``."""

    role = "v"


class Q(Kind):
    """Q(s, a), of shape (B,). It learns at ``critic_learning_rate``."""

    role = "q"


class QEnsemble(Kind):
    """As many `Q` as ``policy_kwargs={"n_critics": ...}`` says. After the first, their names end in ``_2`` and so on.

    A `Target` of it is one for each.
    """

    role = "q ensemble"


@dataclass
class Target(Kind):
    """Starts as a copy of the network of this name, and moves only by ``polyak_update``."""

    of: str

    @property
    def role(self) -> str:  # type: ignore[override]
        return f"target of {self.of}"
