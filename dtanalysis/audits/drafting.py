"""A contract to fill in, drafted from a table. No column is guessed to be known in time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from dtanalysis.audits.leakage.sample import blocked
from dtanalysis.audits.leakage.scan import scan
from dtanalysis.audits.rows import read_rows
from dtanalysis.core.contract import Contract, Declaration
from dtanalysis.core.errors import listed
from dtanalysis.core.metrics import Task, infer_task
from dtanalysis.files.contracts import contract_to_yaml
from dtanalysis.files.table_options import AUTOMATIC, TableOptions
from dtanalysis.files.tables import as_table
from dtanalysis.trees.identifiers import identifier_reason

_INSTRUCTIONS = """\
A draft: nothing counts as known until you say so.
1. Rename the stages, and add others, earliest first. `decided_at` is when the rules run.
2. Replace each null with the stage at which that column has its final value,
   or write {derived_from: [a, b]} for one that is computed from others.
"""


@dataclass(frozen=True)
class Draft:
    """The contract, and the columns that deserve a second look as it is filled in."""

    contract: Contract
    task: Task
    leaking: tuple[str, ...]
    times: tuple[str, ...]
    identifiers: tuple[str, ...]

    @property
    def hints(self) -> list[str]:
        hints = {
            "Give the target away, alone or together": self.leaking,
            "Could be the `decision_time`, the `outcome_time` or a `timestamp`": self.times,
            "Could be the `entity`": self.identifiers,
        }
        return [f"{hint}: {listed(names, most=20)}." for hint, names in hints.items() if names]

    def to_yaml(self) -> str:
        # YAML allows no control character, even in a comment.
        hints = (
            "".join(each if each.isprintable() else " " for each in hint) for hint in self.hints
        )
        return contract_to_yaml(self.contract, _INSTRUCTIONS + "\n".join(hints))

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.contract.target,
            "task": self.task,
            "features": list(self.contract.features),
            "leaking": list(self.leaking),
            "times": list(self.times),
            "identifiers": list(self.identifiers),
        }


def blank_contract(target: str | None, headings: Iterable[str]) -> Contract:
    return Contract(
        stages=("decision", "outcome"),
        decided_at="decision",
        target=target,
        features=dict.fromkeys(headings, Declaration()),
    )


def draft_contract(
    data: Any, target: str, *, task: str | None = None, table_options: TableOptions = AUTOMATIC
) -> Draft:
    """List every column but the target, with its stage left open.

    >>> draft = draft_contract({"income": [1, 2], "defaulted": ["no", "yes"]}, "defaulted")
    >>> draft.contract.availability("income").available
    False
    """
    table = as_table(data, table_options)
    table.require(target)
    frame = read_rows("the table", table, None, None).frame
    settled = infer_task(frame[target], task)
    features = [each for each in frame if each.name != target]
    leaking = blocked(scan(frame, target, settled).found)
    return Draft(
        blank_contract(target, (each.name for each in features)),
        settled,
        tuple(each.name for each in features if each.name in leaking),
        tuple(each.name for each in features if each.dtype in (pl.Date, pl.Datetime)),
        tuple(each.name for each in features if identifier_reason(each)),
    )
