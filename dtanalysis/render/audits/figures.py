"""The figures of the first screen: payoffs and scores, each with what it may be trusted for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dtanalysis.audits.payoffs import Claimed, Payoffs
from dtanalysis.audits.result import Audit
from dtanalysis.core.errors import listed
from dtanalysis.core.metrics import Estimate
from dtanalysis.core.numbers import amount, counted

Spelling = Callable[[float], str]


class KeyFigure(NamedTuple):
    """`doubtful` marks a figure that nobody should plan on."""

    label: str
    value: str
    interval: str
    note: str
    doubtful: bool = False


def figure_rows(audit: Audit) -> dict[str, list[KeyFigure]]:
    """Figures that belong together, under their caption."""
    rows = {}
    if (payoffs := audit.payoffs) is not None:
        scored = f"{payoffs.description} ({counted(payoffs.rows, 'row')})"
        rows[f"Payoff per case, on {scored}"] = list(_payoffs(audit, payoffs))
        rows["The value of waiting, before any cost of delay"] = list(_waiting(payoffs))
    if audit.target is not None:
        measure = "Accuracy" if audit.target.labels else "Root mean squared error"
        rows[measure] = list(_scores(audit))
    return {caption: figures for caption, figures in rows.items() if figures}


def range_text(estimate: Estimate, spell: Spelling) -> str:
    return (
        f"{spell(estimate.low)} to {spell(estimate.high)}" if estimate.low < estimate.high else ""
    )


def _figure(
    label: str, estimate: Estimate, spell: Spelling, note: str, caveat: str | None = None
) -> KeyFigure:
    note = f"{note} Not a forecast: {caveat}.".strip() if caveat else note
    return KeyFigure(label, spell(estimate.value), range_text(estimate, spell), note, bool(caveat))


def _scores(audit: Audit) -> Iterator[KeyFigure]:
    performance, refit = audit.performance, audit.refit
    own = performance.score if performance else None
    if (basis := refit.honest if refit else own) is None:
        return
    spell = basis.spell
    if performance is not None and own is not None:
        rows = f"On {own.rows:,} {'test rows' if performance.held_out else 'rows of the data'}."
        yield _figure("The rules", own.estimate, spell, rows, audit.caveat)
    elif refit is not None:
        caveat = "it may use late or leaking columns"
        yield _figure("A tree with every column", refit.with_all.estimate, spell, "", caveat)
    if refit is not None:
        note = f"On {refit.description}, without {listed(refit.removed, most=3)}."
        yield _figure(
            "Refitted on sound columns", refit.honest.estimate, spell, note, audit.split_caveat
        )
    answer = "the commonest class" if basis.metric == "accuracy" else "the mean"
    yield KeyFigure("Trivial baseline", spell(basis.baseline), "", f"Always answering {answer}.")


def _payoffs(audit: Audit, payoffs: Payoffs) -> Iterator[KeyFigure]:
    note = "A tree grown for payoff."
    if (claimed := payoffs.claimed) is not None:
        yield _figure("The rules as claimed", claimed.payoff, _money, _basis(claimed), audit.caveat)
        if audit.refit is not None and (leak := claimed.over_available).low > 0:
            note += f" The price of the leak is {_money(leak.value)} ({range_text(leak, _money)})."
    elif audit.rules is not None:
        yield KeyFigure("The rules as claimed", "–", "", f"Not priced: {payoffs.unpriced}.")
    yield _figure(
        "Best from available features", payoffs.available, _money, note, audit.split_caveat
    )
    always = f'Always "{payoffs.action}".'
    yield _figure("Best single action", payoffs.single_action, _money, always)


def _basis(claimed: Claimed) -> str:
    sentences = (
        [] if claimed.own_actions else ["Each rule takes the action that was best in training."]
    )
    if claimed.undecided:
        rows = counted(claimed.undecided, "undecided row gets", "undecided rows get")
        sentences.append(f"{rows} the best single action.")
    return " ".join(sentences)


def _waiting(payoffs: Payoffs) -> Iterator[KeyFigure]:
    for each in (stage for stage in payoffs.stages if stage.columns):
        note = (
            f"Adds {listed(each.columns, most=2)}. The payoff is then {_money(each.payoff.value)}."
        )
        yield _figure(f'Until "{each.stage}"', each.gain, _signed, note)


def _money(value: float) -> str:
    return amount(value, 3)


def _signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{_money(value)}"
