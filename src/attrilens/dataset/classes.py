"""The classes of a model by name, and the columns of its scores that they take."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from attrilens.core.new_classes.matching import NewClass
from attrilens.dataset.schema import Names, names_in
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Classes:
    """The `trained` classes, those `added` without training rows, and the trained ones that were
    `removed` and no longer compete. An added class is `superseded` once it is trained, and comes
    back if a later training has no rows of it.
    """

    trained: tuple[str, ...] = ()
    added: Mapping[str, NewClass] = field(default_factory=dict)
    removed: tuple[str, ...] = ()
    superseded: Mapping[str, NewClass] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The classes that the model chooses among: the trained ones, then the added."""
        return [name for name in self.trained if name not in self.removed] + [*self.added]

    @property
    def columns(self) -> list[str]:
        """The class behind each column of the scores."""
        return [*self.trained, *self.added]

    @property
    def new(self) -> list[NewClass]:
        return list(self.added.values())

    @property
    def kept(self) -> np.ndarray:
        """A mask over the trained classes of those that still compete."""
        return np.array([name not in self.removed for name in self.trained], bool)

    def get(self, name: str) -> str | None:
        """The model's own spelling of a class, or None."""
        return next((known for known in self.names if fold(known) == fold(name)), None)

    def find(self, name: str) -> str:
        """The model's own spelling of a class, or an error that suggests what was meant."""
        if (found := self.get(name)) is None:
            hint = suggestion(name, self.names) or f" It has: {listing(self.names) or 'none'}."
            raise InputError(f"The model has no class {name!r}.{hint}")
        return found

    def candidates(self, names: Names = None) -> np.ndarray:
        """A mask over `columns` of the classes that may win: all, or the named ones."""
        wanted = set(self.names)
        if names is not None and not (wanted := set(map(self.find, names_in(names, wanted)))):
            raise InputError("The list of classes is empty. Name at least one.")
        named = np.array([name in wanted for name in self.columns], bool)
        return named & np.r_[self.kept, np.ones(len(self.added), bool)]

    def at(self, columns: np.ndarray) -> np.ndarray:
        """The names of some columns of the scores, with None for -1."""
        return np.array([*self.columns, None], object)[columns]
