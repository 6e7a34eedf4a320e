"""The `audit` call: read the inputs, run every check, and gather the results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import polars as pl

from dtanalysis.audits.catalogue import CHECKS
from dtanalysis.audits.check import Check, CheckResult, Skipped
from dtanalysis.audits.checks.stale_waivers import waiver_check
from dtanalysis.audits.context import AuditContext
from dtanalysis.audits.counts.cells import check_outcomes, count_labels, same_outcomes
from dtanalysis.audits.counts.census import Census
from dtanalysis.audits.inputs import Rows, Target, as_sample, read_rows
from dtanalysis.audits.measures.periods import PeriodLength, period_starts
from dtanalysis.audits.provenance import AuditedInput, Provenance, table_record
from dtanalysis.audits.result import Audit, feature_statuses
from dtanalysis.audits.subjects import Answers, Rules, Subject, read_subject, subject_of
from dtanalysis.audits.waivers import AuditFinding, apply_waivers, is_open
from dtanalysis.convert.loading import as_contract
from dtanalysis.core.contract import Contract, ContractLike
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.inputs import Progress, TableLike, no_progress, portion
from dtanalysis.core.metrics import Task
from dtanalysis.files.contracts import contract_to_yaml
from dtanalysis.files.sources.opening import as_source
from dtanalysis.files.sources.source import RowSource, Sample
from dtanalysis.files.tables.data_quality import check_classes
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.rules.engine.inputs import number_headings
from dtanalysis.rules.model import RuleSet, RuleSetLike
from dtanalysis.trees.model import TreeLike

if TYPE_CHECKING:
    from dtanalysis.convert.extraction.extract import Predictor

Measured = TypeVar("Measured")
SAMPLE_SIZE, FEWEST_SAMPLED = 200_000, 100
_MANY_CLASSES = 50
_READ, _COUNTED = 0.25, 0.8
"""How much of the work is done once the tables are sampled, and once their rows are counted."""


def audit(
    rules: "RuleSetLike | TreeLike | Predictor | None" = None,
    data: TableLike | None = None,
    *,
    test: TableLike | None = None,
    serving: TableLike | None = None,
    target: str | None = None,
    task: Task | None = None,
    contract: ContractLike | None = None,
    scores: str | None = None,
    features: Sequence[str] | None = None,
    group: str | Sequence[str] | None = None,
    favourable: str | None = None,
    fail_on: Literal["error", "warning"] = "error",
    period: PeriodLength | None = None,
    sample_size: int = SAMPLE_SIZE,
    seed: int = 0,
    show_rows: bool = False,
    today: date | None = None,
    table_options: TableOptions = AUTOMATIC,
    progress: Progress = no_progress,
) -> Audit:
    """Check a model, rules or a table for late features, leakage and a flawed train-test split.

    Parameters
    ----------
    rules : rule set, tree, booster, estimator, dict, graph or path, optional
        What to audit: also a pipeline, or any fitted object with `predict` or `predict_proba`.
        Without it, every column of `data` counts as in use.
    data : table
        The rows that it was made from: files, or a frame of any engine, which is not collected.
    test, serving : table, optional
        Rows that it has not seen, and rows as they look at the decision.
    target : str, optional
        The outcome's column. By default, that of the contract or the rules.
    task : {"classification", "regression"}, optional
        By default, inferred from the rules or the target.
    contract : Contract, dict or path, optional
        When each column is known. An audit cannot pass without one.
    scores : str, optional
        In place of a model, the column that holds the scores or decisions of any other system.
    features : sequence of str, optional
        The columns behind `scores`, or those of a model that does not name them, in its order.
    group : str or sequence of str, optional
        Columns to give results by, beside the contract's `protected` ones.
    favourable : str, optional
        The result whose rate is compared between groups. By default, the action that approves.
    fail_on : {"error", "warning"}
        The mildest unwaived finding that fails the audit.
    period : {"day", "week", "month", "quarter", "year"}, optional
        Also give drift, decisions and outcomes over time, by the contract's `decision_time`.
    sample_size : int
        Of a larger table that is not in memory, the searches use about this many rows. What can be
        counted is counted in every row. The result's `sampled` says which figures are which.
    seed : int
        The seed of every sample and split.
    show_rows : bool
        Whether a finding shows the cells of its first offending row.
    today : date, optional
        The day by which waivers expire.
    table_options : TableOptions
        How to read files.
    progress : callable
        Called with the share of the work that is done.

    Returns
    -------
    Audit
        The verdict, with the findings behind it.

    Examples
    --------
    >>> import dtanalysis as dta
    >>> table = {"paid": [0, 80, 0, 25] * 25, "defaulted": ["yes", "no"] * 50}
    >>> dta.audit(data=table, target="defaulted").verdict
    'fail'
    """
    if data is None:
        raise InputError("an audit needs data", remedy="Give the training rows as `data=`.")
    if seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed}")
    if not isinstance(sample_size, int) or sample_size < FEWEST_SAMPLED:
        raise InputError(
            f"`sample_size=` is a whole number from {FEWEST_SAMPLED}, not {sample_size}"
        )
    if fail_on not in ("error", "warning"):
        raise InputError(f'`fail_on=` is "error" or "warning", not {fail_on!r}')
    features = _names(features) or None
    found = None if rules is None else read_subject(rules, features)
    rule_set = found.rules if isinstance(found, Rules) else None
    agreed = None if contract is None else as_contract(contract)
    heading = _target_heading(target, agreed, rule_set)
    agreed = agreed and replace(agreed, target=heading)
    named = {"data": data, "test data": test, "serving data": serving}
    given = {role: each for role, each in named.items() if each is not None}
    engines = {role: as_source(each, table_options) for role, each in given.items()}
    samples = {}
    for done, (role, source) in enumerate(engines.items()):
        part = portion(progress, *(_READ * each / len(engines) for each in (done, done + 1)))
        samples[role] = _sample(source, heading, sample_size, seed, part)
    first = samples["data"].table
    scored = [role for role, each in samples.items() if scores in each.table.headings]
    if scored and "data" not in scored:
        raise InputError(
            f'the scores "{scores}" are in the {scored[0]}, but not in the data',
            Place(first.file),
            remedy="Score the training rows too, or give the scored rows alone as `data=`.",
        )
    subject = subject_of(found, scores, features, first, agreed, heading)
    if task is None and rule_set is not None and rule_set.target in (None, heading):
        task = _task_learned(rule_set)
    elif task is None and subject is not None and subject.model is not None:
        task = subject.model.task
    tables: dict[str, Rows] = {}
    for role, sample in samples.items():
        like = tables["data"].topped_up if tables else None
        terms = subject, agreed, like, heading, task, given[role]
        rows = read_rows(f"the {role}", sample.table, *terms)
        tables[role] = as_sample(rows, engines[role], sample, seed)
    if rule_set is not None and rule_set.target != heading and rule_set.target in tables["data"]:
        raise InputError(
            f'the rules predict "{rule_set.target}", but the audit is for "{heading}"',
            Place(rule_set.file),
            remedy="Use the contract for that target, or correct `target` in the rules.",
        )
    if (answers := tables["data"].answers) and answers.failure:
        remedy = "Give the rows in the form in which the model takes them."
        message = f"the model cannot be run on the data: {answers.failure}"
        raise InputError(message, Place(first.file), remedy=remedy)
    census = Census(show_rows, {heading, *_read_as_written(subject, agreed)})
    context = AuditContext(
        data=tables["data"],
        test=tables.get("test data"),
        serving=tables.get("serving data"),
        subject=subject,
        contract=agreed,
        target=None if heading is None else _target(heading, task, tables, agreed, census),
        groups=tuple(dict.fromkeys((*_names(group), *(agreed.protected if agreed else ())))),
        favourable=favourable,
        seed=seed,
        today=today or date.today(),
        show_rows=show_rows,
        census=census,
        period=period,
    )
    if period is not None:
        period_starts(period, context.tables, agreed)  # Unfit input is refused before the work.
    (context.test or context.data).table.require(*_names(group))
    if favourable is not None and context.decisions is None:
        raise InputError("`favourable=` needs a subject that gives a few classes or actions")
    records = [table_record(census, role, rows) for role, rows in tables.items()]
    context.count_every_row(portion(progress, _READ, _COUNTED))
    is_sampled = any(each.drawn for each in tables.values())
    results = run_checks(context, portion(progress, _COUNTED if is_sampled else _READ, 1))
    sources = [each() for each in records]
    if subject is not None and rules is not None:
        role, said = "rules" if rule_set else "model", tables["data"].answers
        sources.insert(0, AuditedInput.of(role, rules, partial(_fingerprint, subject, said)))
    used = rule_set.files[rule_set.file is not None :] if rule_set else ()
    sources[1:1] = [
        AuditedInput.of("used rules", file, str) for file in used if Path(file).is_file()
    ]
    if agreed is not None:
        sources.append(AuditedInput.of("contract", contract, partial(contract_to_yaml, agreed)))
    return Audit(
        checks=results,
        features=feature_statuses(context, results),
        target=context.target,
        performance=_if_measured(lambda: context.performance),
        refit=_if_measured(lambda: context.refit),
        breakdowns=_if_measured(lambda: context.breakdowns) or (),
        reliance=tuple(_if_measured(lambda: context.usage.reliance) or ()),
        decisions=_if_measured(lambda: context.decisions),
        outcome_name=_if_measured(lambda: context.outcome_name) or "",
        payoffs=_if_measured(lambda: context.payoffs),
        provenance=Provenance(tuple(sources), seed, context.today.isoformat()),
        rules=rule_set,
        tree=subject.tree if subject else None,
        contract=agreed,
        period=period,
        periods=_if_measured(lambda: context.periods) or (),
        groups=context.groups,
        subject=subject,
        fail_on=fail_on,
    )


def _sample(
    source: RowSource, target: str | None, size: int, seed: int, progress: Progress
) -> Sample:
    """A frame in memory is taken whole: it costs no more room, and a model may want it as it is."""
    if source.is_in_memory:
        return source.sample(source.row_count, seed)
    return source.sample(size, seed, target if target in source.headings else None, progress)


def _read_as_written(subject: Subject | None, contract: Contract | None) -> Iterator[str | None]:
    """The columns that are read as labels or times, or by a model in its own way."""
    if subject is not None:
        yield from {*subject.inputs} - (number_headings(subject.rules) if subject.rules else set())
    if contract is not None:
        yield from (contract.entity, contract.decision_time, contract.outcome_time)
        for heading, declared in contract.features.items():
            yield from (heading, *declared.timestamps) if declared.timestamps else ()


def run_checks(context: AuditContext, progress: Progress) -> tuple[CheckResult, ...]:
    results = []
    for done, check in enumerate(CHECKS):
        progress(done / len(CHECKS))
        results.append(run_check(check, context))
    return (*results, run_check(waiver_check(results), context))


def run_check(check: Check, context: AuditContext) -> CheckResult:
    """Bad input stops the audit. Any other crash is recorded, and can never count as a pass."""
    found: list[AuditFinding] = []
    try:
        for finding in check.run(context):
            found.append(apply_waivers(finding, context.contract, context.today))
    except Skipped as reason:
        return CheckResult(check, "skipped", tuple(found), str(reason))
    except InputError:
        raise
    except Exception as crash:
        return CheckResult(check, "errored", tuple(found), f"{type(crash).__name__}: {crash}")
    most = check.sample_above
    sampled = most is not None and any(x.drawn or x.count > most for x in context.tables)
    status: Literal["failed", "passed"] = "failed" if any(map(is_open, found)) else "passed"
    return CheckResult(check, status, tuple(found), sampled=sampled)


def _if_measured(measure: Callable[[], Measured]) -> Measured | None:
    """A check has already asked for each measurement, and has recorded why there is none."""
    try:
        return measure()
    except Exception:
        return None


def _fingerprint(subject: Subject, answers: Answers | None) -> str:
    """A model in memory has no text, so it is known by its answers for the data."""
    if subject.rules is not None or answers is None:
        return str(subject)
    said = answers.outputs if answers.chances is None else pl.DataFrame(answers.chances)
    return f"{subject} {said.hash_rows().to_numpy().tobytes().hex()}"


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else () if given is None else tuple(given)


def _target_heading(
    given: str | None, contract: Contract | None, rules: RuleSet | None
) -> str | None:
    stated = contract.target if contract else None
    if contract is not None and None not in (given, stated) and given != stated:
        raise InputError(
            f'the target is given as "{given}", but the contract says "{stated}"',
            Place(contract.file),
            remedy="Leave out `target=`, or correct the contract.",
        )
    if (heading := given or stated or (rules.target if rules else None)) is None and rules is None:
        raise InputError("there is no target", remedy="Give `target=`, or name it in the contract.")
    return heading


def _task_learned(rules: RuleSet) -> Task | None:
    """What the evidence of extracted rules shows: a column of small counts could be either task."""
    evidence = rules.rules[0].evidence if rules.rules else {}
    if "mean" in evidence or "median" in evidence:
        return "regression"
    return "classification" if "probability" in evidence or "predicted" in evidence else None


def _target(
    heading: str,
    task: str | None,
    tables: dict[str, Rows],
    contract: Contract | None,
    census: Census,
) -> Target:
    data = tables["data"]
    data.table.require(heading)
    labelled = [rows for role, rows in tables.items() if role != "serving data" and heading in rows]
    for rows in labelled:
        check_outcomes(rows.topped_up, heading)
    columns = [rows.topped_up.frame[heading] for rows in labelled]
    if not columns[0].count():
        raise InputError(f'the target "{heading}" is empty in every row', Place(data.table.file))
    target = Target.of(columns[0], task, columns[1:])
    if len(target.labels) > _MANY_CLASSES:  # Of so many, a sample may have missed some.
        counts = [count_labels(census, rows, heading) for rows in labelled]
        found = zip(counts, columns, strict=True)
        columns = [x().frame["label"].cast(y.dtype, strict=False).alias(heading) for x, y in found]
        target = Target.of(columns[0], target.task, columns[1:])
    for rows in (each for each in labelled if each.drawn):
        census.require(rows, partial(check_outcomes, target=heading), same_outcomes(rows, heading))
    stated = contract.features.get(heading) if contract else None
    if target.labels and (stated is None or stated.values is None):
        how_to_keep = "list the target's `values` in the contract"
        for rows, column in zip(labelled, columns, strict=True):
            check_classes(heading, column.unique(), Place(rows.table.file), how_to_keep)
        check_classes(heading, target.labels, Place(labelled[-1].table.file), how_to_keep)
    return target
