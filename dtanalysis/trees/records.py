"""Reading a tree's record of how it was made. It comes from a file, so it is checked."""

from dataclasses import dataclass
from typing import TypeVar

from dtanalysis.core.errors import InputError
from dtanalysis.trees.model import Tree
from dtanalysis.trees.settings import Settings

Record = TypeVar("Record")


@dataclass(frozen=True)
class SearchRecord:
    """What an optimal search showed. See `optimal_tree`."""

    proven: bool
    finished: bool
    reason: str | None
    loss: float


def recorded(tree: Tree, key: str, kind: type[Record]) -> Record | None:
    if key not in tree.training:
        return None
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(tree.training[key])
    except ValidationError as error:
        raise _damaged(key, error.errors()[0]["msg"]) from None


def _damaged(key: str, detail: str) -> InputError:
    message = f'the tree\'s record of its "{key}" is damaged'
    return InputError(message, detail=detail, remedy="Fit the tree again.")


def class_weights_of(tree: Tree) -> list[list[float]] | None:
    weights = recorded(tree, "class_weights", list[list[float]])
    if weights is not None and list(map(len, weights)) != list(map(len, tree.classes)):
        raise _damaged("class_weights", "It does not match the classes.")
    return weights


def settings_of(tree: Tree) -> Settings:
    return recorded(tree, "settings", Settings) or Settings()
