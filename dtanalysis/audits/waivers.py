"""Findings that a contract accepts. They stay in the audit, and no longer count against it."""

from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from dtanalysis.core.contract import Contract, Waiver
from dtanalysis.core.findings import Finding

UNWAIVABLE = (
    "late-feature",
    "late-value",
    "undeclared-feature",
    "no-contract",
    "stale-waiver",
    "refused-waiver",
)
MEMBERS_IN_USE = "members_in_use"
"""The evidence of a group of columns: those that each need a waiver, for the group to have one."""


@dataclass(frozen=True, kw_only=True)
class WaivedFinding(Finding):
    waiver: Waiver

    def to_dict(self) -> dict[str, Any]:
        until = self.waiver.until and self.waiver.until.isoformat()
        return {**super().to_dict(), "waived": {"reason": self.waiver.reason, "until": until}}


def covers(waiver: Waiver, finding: Finding) -> bool:
    return waiver.code == finding.code and waiver.feature in (None, *finding.features)


def has_expired(waiver: Waiver, today: date) -> bool:
    return waiver.until is not None and waiver.until < today


def waiver_for(finding: Finding, contract: Contract | None, today: date) -> Waiver | None:
    if contract is None or finding.code in UNWAIVABLE:
        return None
    held = [
        each for each in contract.waivers if covers(each, finding) and not has_expired(each, today)
    ]
    named = {each.feature for each in held}
    is_whole = None in named or named.issuperset(finding.evidence.get(MEMBERS_IN_USE, ()))
    return held[0] if held and is_whole else None


def apply_waivers(finding: Finding, contract: Contract | None, today: date) -> Finding:
    if (waiver := waiver_for(finding, contract, today)) is None:
        return finding
    own = {each.name: getattr(finding, each.name) for each in fields(Finding)}
    return WaivedFinding(**own, waiver=waiver)


def is_open(finding: Finding) -> bool:
    """Whether it is an error or a warning that no waiver covers."""
    return finding.severity != "note" and not isinstance(finding, WaivedFinding)
