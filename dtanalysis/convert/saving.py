"""Writing any of the product's objects in the format that `load` reads."""

from pathlib import Path
from typing import Any

from dtanalysis.convert.loading import kind_of, resolved
from dtanalysis.core.errors import InputError, Place
from dtanalysis.files.access import PathLike, write_text
from dtanalysis.files.yaml import MAX_BYTES


def save(subject: Any, path: PathLike) -> None:
    """Write a learned tree as JSON, and a decision model, rule set or contract as YAML."""
    subject = resolved(subject)
    text, kind = stored_text(subject), kind_of(subject)
    suffixes = (".json",) if kind == "learned tree" else (".yaml", ".yml")
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(
            f"a {kind} is saved under a name that ends in {suffixes[0]}",
            Place(str(path)),
            remedy="For other formats, use `export`.",
        )
    if len(text.encode()) > MAX_BYTES:
        raise InputError(
            f"the {kind} takes more than {MAX_BYTES / 1e6:,.0f} MB, "
            "so it could not be opened again",
            Place(str(path)),
            remedy="Grow a smaller tree, with max_leaf_nodes or min_samples_leaf.",
        )
    write_text(path, text)


def stored_text(subject: Any) -> str:
    match kind_of(subject):
        case "decision model":
            from dtanalysis.decisions.writing import model_to_yaml

            return model_to_yaml(subject)
        case "rule set":
            from dtanalysis.rules.writing import rule_set_to_yaml

            return rule_set_to_yaml(subject)
        case "learned tree":
            from dtanalysis.trees.storage import tree_to_json

            return tree_to_json(subject)
        case "contract":
            from dtanalysis.files.contracts import contract_to_yaml

            return contract_to_yaml(subject)
    raise InputError(
        f"a {type(subject).__name__} cannot be saved",
        remedy="Save a decision model, a rule set, a contract or a fitted tree. "
        "`extract_rules` turns another library's tree into a rule set.",
    )
