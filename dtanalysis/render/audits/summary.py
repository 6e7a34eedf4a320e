"""What every form of the report says first: the verdict, why, and what to do about it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from dtanalysis.audits.leakage import blind_spots
from dtanalysis.audits.leakage.sample import blocked, is_group
from dtanalysis.audits.leakage.scan import MECHANISMS
from dtanalysis.audits.result import Audit
from dtanalysis.audits.standing import LATE_CODES
from dtanalysis.audits.waivers import WaivedFinding, is_open
from dtanalysis.core.errors import listed
from dtanalysis.core.findings import Finding
from dtanalysis.core.numbers import counted

MOST_STEPS = 3
_TOLD_BY_FEATURE = (*LATE_CODES, *MECHANISMS)
_IN_A_GROUP = "in a group of columns that gives the target away"


class Step(NamedTuple):
    """One remedy, and the findings that it settles."""

    findings: tuple[Finding, ...]
    remedy: str


def subject_name(audit: Audit) -> str:
    titles = (each.title for each in (audit.contract, audit.rules) if each is not None)
    file = audit.provenance.sources[0].file
    fallback = Path(file).name if file else "Rules" if audit.rules else "A table"
    return next(filter(None, titles), fallback)


def headline(audit: Audit) -> str:
    """One sentence that says why the verdict is what it is."""
    if audit.verdict == "pass":
        review = sum(map(is_open, audit.findings))
        asks = f" {counted(review, 'warning asks', 'warnings ask')} for review." if review else ""
        asks += "" if audit.target else " With no target, the data was not searched for leaks."
        return (
            f"Every feature in use is shown to be known at the decision, and nothing blocks.{asks}"
        )
    if audit.verdict == "fail":
        errors = sum(each.severity == "error" for each in audit.obstacles)
        blocks = f"{counted(errors, 'error blocks', 'errors block')} deployment"
        causes = "; ".join(_causes(audit))
        return f"{blocks}: {causes}." if causes else f"{blocks}."
    return f"No error was found, but {' and '.join(_doubts(audit))}."


def first_steps(audit: Audit) -> list[Step]:
    """The remedies that lead to a pass or, given one, those of the open warnings."""
    by_remedy: dict[str, list[Finding]] = {}
    for finding in audit.obstacles or filter(is_open, audit.findings):
        by_remedy.setdefault(finding.remedy, []).append(finding)
    return [Step(tuple(found), remedy) for remedy, found in by_remedy.items()][:MOST_STEPS]


def tally(audit: Audit) -> str:
    waived = [each for each in audit.findings if isinstance(each, WaivedFinding)]
    counts = Counter(
        each.severity for each in audit.findings if not isinstance(each, WaivedFinding)
    )
    findings = [counted(counts[severity], severity) for severity in ("error", "warning", "note")]
    findings += [f"{len(waived)} waived"] if waived else []
    statuses = Counter(each.status for each in audit.checks)
    checks = (
        f"{statuses[each]} {each}"
        for each in ("passed", "failed", "skipped", "errored")
        if statuses[each]
    )
    return f"Findings: {', '.join(findings)}. Checks: {', '.join(checks)}."


def checks_not_run(audit: Audit) -> dict[str, list[str]]:
    """The names of the skipped checks, under each reason."""
    by_reason: dict[str, list[str]] = {}
    for each in audit.checks:
        if each.status == "skipped":
            by_reason.setdefault(each.reason, []).append(each.name)
    return by_reason


def sentence(finding: Finding) -> str:
    """The message as a sentence. Those of `check` are written to follow a file's name and line."""
    return f"{finding.message[:1].upper()}{finding.message[1:].removesuffix('.')}."


def waiver_text(finding: Finding) -> str:
    if not isinstance(finding, WaivedFinding):
        return ""
    until = f" until {finding.waiver.until}" if finding.waiver.until else ""
    return f"Waived{until}: {finding.waiver.reason}"


def _in_use(audit: Audit, status: str) -> list[str]:
    return [each.heading for each in audit.features if each.in_use and each.status == status]


def _causes(audit: Audit) -> list[str]:
    late, contract = _in_use(audit, "late"), audit.contract
    by_row = [each for each in late if contract and not contract.availability(each).late]
    by_stage = [each for each in late if each not in by_row]
    leaking = _in_use(audit, "leaking")
    alone = blocked(each for each in audit.obstacles if not is_group(each))
    clauses = (
        (by_stage, "is", "are", "known only after the decision"),
        (by_row, "arrives", "arrive", "too late in some rows"),
        ([each for each in leaking if each in alone], "gives", "give", "the target away"),
        ([each for each in leaking if each not in alone], "is", "are", _IN_A_GROUP),
    )
    causes = [
        f"{listed(names, most=3)} {singular if len(names) == 1 else plural} {rest}"
        for names, singular, plural, rest in clauses
        if names
    ]
    errors = (each.code for each in audit.obstacles if each.severity == "error")
    if others := [each for each in dict.fromkeys(errors) if each not in _TOLD_BY_FEATURE]:
        causes.append(f"see {'also ' * bool(causes)}{', '.join(others)}")
    return causes


def _doubts(audit: Audit) -> list[str]:
    doubts = []
    if audit.contract is None:
        doubts.append("no contract says when the features are known")
    elif unproven := _in_use(audit, "unproven"):
        doubts.append(f"nothing shows {listed(unproven, most=3)} to be known at the decision")
    if suspect := _in_use(audit, "suspect"):
        doubts.append(f"{listed(suspect, most=3)} may leak")
    if any(each.code == blind_spots.CODE for each in audit.obstacles):
        doubts.append("a leak could have gone unnoticed")
    if crashed := sum(each.status == "errored" for each in audit.checks):
        doubts.append(f"{counted(crashed, 'check')} crashed")
    return doubts or ["a warning needs review"]
