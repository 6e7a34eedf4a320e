"""Where each column stands once the checks have run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from dtanalysis.audits.check import CheckResult
from dtanalysis.audits.context import Context
from dtanalysis.audits.leakage import blind_spots
from dtanalysis.audits.leakage.sample import implicated
from dtanalysis.audits.waivers import is_open

Status: TypeAlias = Literal["late", "leaking", "suspect", "unproven", "available"]
TAINTED: tuple[Status, ...] = ("late", "leaking", "suspect")
LATE_CODES = ("late-feature", "late-value")


@dataclass(frozen=True)
class Standing:
    """`stage` is when the contract says that the column is known, if it says.

    `carriers` names the features of the rule set that are this column, or derive from it.
    """

    heading: str
    status: Status
    in_use: bool
    stage: str | None
    carriers: frozenset[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.heading,
            "status": self.status,
            "in_use": self.in_use,
            "known_at": self.stage,
        }


def standings(context: Context, results: Sequence[CheckResult]) -> tuple[Standing, ...]:
    """One for each column in use, in the contract or in the data, but for the bookkeeping."""
    contract, usage = context.contract, context.usage
    flagged = _flagged(context, results)
    others = {usage.target, *(contract.bookkeeping if contract else ())} - usage.reached.keys()
    declared = contract.features if contract else ()
    columns = []
    for heading in dict.fromkeys((*declared, *context.data.frame.columns, *usage.columns)):
        if heading in others:
            continue
        known = contract.availability(heading) if contract else None
        status = flagged.get(heading, "available" if known and known.available else "unproven")
        if known and known.late:
            status = "late"
        carriers = usage.carriers([heading]) if context.rules else frozenset()
        stage = known.stage if known else None
        columns.append(Standing(heading, status, usage.uses([heading]), stage, carriers))
    return tuple(columns)


def _flagged(context: Context, results: Sequence[CheckResult]) -> dict[str, Status]:
    """The worst that an open finding says of each column."""
    mildest_first: tuple[Status, ...] = ("unproven", "suspect", "leaking", "late")
    flagged = {status: set[str]() for status in mildest_first}
    for result in results:
        for finding in filter(is_open, result.findings):
            if finding.code in LATE_CODES:
                flagged["late"].update(finding.features)
            elif finding.code in ("unverified-timing", "undeclared-feature"):
                flagged["unproven"].update(finding.features)
            elif result.check.section == "leakage" and finding.code != blind_spots.CODE:
                # An error about a column that is not in use was lowered to a warning.
                is_sure = finding.severity == "error" or finding.evidence.get("in_use") is False
                flagged["leaking" if is_sure else "suspect"].update(
                    implicated(finding, context.contract)
                )
    return {heading: status for status, headings in flagged.items() for heading in headings}
