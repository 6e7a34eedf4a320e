"""The commands of decision analysis."""

from pathlib import Path
from typing import Annotated

import typer

from dtanalysis.cli import decision_options as shared
from dtanalysis.cli.options import AsJson
from dtanalysis.core.errors import InputError

commands = typer.Typer()


@commands.command()
def solve(
    model: shared.ModelPath,
    report: Annotated[
        Path | None, typer.Option(help="Write the whole analysis as one HTML page.")
    ] = None,
    plot: Annotated[list[str] | None, shared.plot_option("tree, influence, risk or plane")] = None,
    strategies: Annotated[
        bool, typer.Option("--strategies", help="List whole strategies.")
    ] = False,
    ends: Annotated[
        int | None,
        typer.Option(min=2, max=1000, help="Show this many ends before folding the tree."),
    ] = None,
    settings: shared.Settings = None,
    scenario: shared.Scenario = None,
    subtree: shared.Subtree = None,
    criterion: shared.NamedCriterion = None,
    risk_tolerance: shared.RiskTolerance = None,
    wealth: shared.Wealth = None,
    utility: shared.Utility = None,
    goal: shared.Goal = None,
    as_json: AsJson = False,
) -> None:
    """Find a decision model's best policy, what it is worth, and its risk."""
    from dtanalysis.decisions import solution
    from dtanalysis.files.access import check_output
    from dtanalysis.render.terminal import print_json, progress

    plots = shared.Plots.asked(plot, model, ("tree", "influence", "risk", "plane"))
    if report is not None:
        check_output(report, [model])
    ranking = criterion, risk_tolerance, wealth, utility, goal
    result = solution.solve(shared.open_model(model, settings, scenario, subtree, *ranking))
    plots.draw(result, **({} if ends is None else {"ends": ends}))
    if report is not None:
        from dtanalysis.render.decisions.report import decision_report

        with progress("Writing the report"):
            decision_report(result, report)
    if as_json:
        print_json(result.to_dict(with_strategies=strategies))
    else:
        from dtanalysis.render.decisions.contents import contents

        shared.show(result.model, contents(result, strategies=strategies, ends=ends))


@commands.command()
def sensitivity(
    model: shared.ModelPath,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW:HIGH", help="Vary a parameter. Repeatable."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Sweep only these. Repeatable.")
    ] = None,
    fixed_policy: Annotated[
        bool, typer.Option("--fixed-policy", help="Keep the base case's policy at every value.")
    ] = False,
    pair: Annotated[
        str | None, typer.Option("--map", metavar="A,B", help="Map the best policy over two.")
    ] = None,
    plot: Annotated[
        list[str] | None, shared.plot_option("tornado, sweep, map or scenarios")
    ] = None,
    settings: shared.Settings = None,
    scenario: shared.Scenario = None,
    subtree: shared.Subtree = None,
    criterion: shared.NamedCriterion = None,
    risk_tolerance: shared.RiskTolerance = None,
    wealth: shared.Wealth = None,
    utility: shared.Utility = None,
    goal: shared.Goal = None,
    as_json: AsJson = False,
) -> None:
    """Vary the parameters: the tornado, where the best policy changes, and the scenarios."""
    from dtanalysis.decisions import sensitivity as one_way
    from dtanalysis.decisions.strategy_map import strategy_map
    from dtanalysis.render.decisions import analyses, solutions
    from dtanalysis.render.terminal import print_json, progress

    plots = shared.Plots.asked(
        plot, model, ("map" if pair else "tornado", "tornado", "sweep", "map", "scenarios")
    )
    names = shared.names_from(pair) if pair else []
    if len(names) != 2 and (pair or "map" in plots.kinds.values()):
        raise InputError("a strategy map needs two parameters", remedy="Write --map NAME,NAME.")
    ranking = criterion, risk_tolerance, wealth, utility, goal
    case = shared.open_model(model, settings, scenario, subtree, *ranking)
    spans = shared.ranges_from(ranges)
    swept = [name for each in only or () for name in shared.names_from(each)]
    with progress("Sweeping") as report:
        result = one_way.sensitivity(
            case, spans, only=swept, fixed_policy=fixed_policy, progress=report
        )
        two_way = strategy_map(case, names[0], names[1], spans) if names else None
    plots.draw(result, two_way)
    if as_json:
        print_json(result.to_dict() | ({"map": two_way} if two_way else {}))
    else:
        mapped = analyses.strategy_map(two_way) if two_way else []
        shared.show(case, [solutions.answer(result.base), *analyses.sensitivity(result), *mapped])


@commands.command()
def simulate(
    model: shared.ModelPath,
    draws: Annotated[
        float, typer.Option(metavar="N", help="How many times to draw the parameters.")
    ] = 10_000,
    seed: shared.Seed = 0,
    plot: Annotated[list[str] | None, shared.plot_option("draws, plane or acceptability")] = None,
    settings: shared.Settings = None,
    scenario: shared.Scenario = None,
    subtree: shared.Subtree = None,
    as_json: AsJson = False,
) -> None:
    """Draw the uncertain parameters: how often each option is best, and the value of certainty."""
    from dtanalysis.decisions import simulation
    from dtanalysis.decisions.acceptability import acceptability
    from dtanalysis.render.decisions import analyses
    from dtanalysis.render.terminal import print_json, progress

    plots = shared.Plots.asked(plot, model, ("draws", "plane", "acceptability"))
    case = shared.open_model(model, settings, scenario, subtree)
    with progress("Simulating") as report:
        result = simulation.simulate(case, draws, seed, progress=report)
        curves = acceptability(result) if case.objective.attributes and result.options else None
    plots.draw(curves, result)
    if as_json:
        print_json(result.to_dict() | ({"acceptability": curves} if curves else {}))
    else:
        accepted = analyses.acceptability(curves) if curves else []
        shared.show(case, [*analyses.simulation(result), *accepted], result.notes)


@commands.command()
def information(
    model: shared.ModelPath,
    option: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Keep only this first option.")
    ] = None,
    event: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Value only these. Repeatable.")
    ] = None,
    parameters: Annotated[
        bool, typer.Option("--parameters", help="Also value each uncertain parameter (EVPPI).")
    ] = False,
    group: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Also value these together. Repeatable.")
    ] = None,
    draws: Annotated[
        float, typer.Option(metavar="N", help="Draws for valuing parameters.")
    ] = 50_000,
    seed: shared.Seed = 0,
    plot: Annotated[list[str] | None, shared.plot_option("events or parameters")] = None,
    settings: shared.Settings = None,
    scenario: shared.Scenario = None,
    subtree: shared.Subtree = None,
    criterion: shared.NamedCriterion = None,
    risk_tolerance: shared.RiskTolerance = None,
    wealth: shared.Wealth = None,
    utility: shared.Utility = None,
    goal: shared.Goal = None,
    as_json: AsJson = False,
) -> None:
    """What it is worth to learn each event, or each parameter, before deciding."""
    from dtanalysis.decisions import information as on_events
    from dtanalysis.decisions.parameter_information import parameter_information
    from dtanalysis.render.decisions import analyses
    from dtanalysis.render.terminal import print_json, progress

    plots = shared.Plots.asked(plot, model, ("events", "parameters"))
    ranking = criterion, risk_tolerance, wealth, utility, goal
    case = shared.open_model(model, settings, scenario, subtree, *ranking)
    partial = None
    with progress("Valuing information") as report:
        result = on_events.information(case, option, events=event or (), progress=report)
        if parameters or group or "parameters" in plots.kinds.values():
            groups = map(shared.names_from, group or ())
            kept = result.baseline.model
            partial = parameter_information(kept, groups, draws=draws, seed=seed, progress=report)
    plots.draw(result, partial)
    if as_json:
        print_json(result.to_dict() | ({"simulation": partial} if partial else {}))
    else:
        drawn = analyses.parameter_information(partial) if partial else []
        shared.show(
            case,
            [*analyses.information(result), *drawn],
            partial.simulation.notes if partial else (),
        )
