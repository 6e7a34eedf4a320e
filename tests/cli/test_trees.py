import subprocess
import sys

import pytest

ROWS = [f"{n},{20 + n % 50},{'' if n % 9 == 0 else 'ab'[n % 2]},{n % 50 > 29}" for n in range(200)]
TABLE = "\n".join(["id,Age now,kind,old", *ROWS])


@pytest.fixture
def data(write):
    return write("people.csv", TABLE)


@pytest.fixture
def tree(run, data, tmp_path):
    assert run("fit", data, "--target", "old", "-o", tmp_path / "tree.json").status == 0
    return tmp_path / "tree.json"


def test_fit_shows_the_task_the_tree_the_baseline_and_what_it_left_out(run, data):
    out = run("fit", data, "--target", "old").out
    for part in ("classification", "Age now <= 49.5 → false", "60% (always", '"id" is left out'):
        assert part in out


def test_fit_as_json(run, data):
    result = run("fit", data, "--target", "old", "--json").json
    assert (result["task"], result["features"]) == ("classification", ["Age now"])
    assert (result["held_out"]["value"], result["held_out"]["baseline"]) == (1, 0.6)
    assert list(result["left_out"]) == ["id"]


def test_fit_imports_only_what_it_uses(data):
    code = (
        "import atexit, sys; from dtanalysis.cli.main import main;"
        "atexit.register(lambda: print({'sklearn', 'matplotlib', 'networkx'} & set(sys.modules)));"
        "main(['fit', sys.argv[1], '--target', 'old'])"
    )
    out = subprocess.run([sys.executable, "-c", code, data], capture_output=True, encoding="utf-8")
    assert (out.returncode, out.stdout.splitlines()[-1]) == (0, "set()")


def test_fit_never_writes_over_its_input(run, data):
    assert run("fit", data, "--target", "old", "-o", data).status == 2
    assert data.read_text() == TABLE


def test_a_flaw_in_an_ignored_column_stops_nothing(run, write):
    data = write("flawed.csv", TABLE.replace("\n7,", "\nseven,"))
    refusal = run("fit", data, "--target", "old")
    assert refusal.status == 2 and "flawed.csv:9" in refusal.err
    assert run("fit", data, "--target", "old", "--ignore", "id").status == 0


@pytest.mark.parametrize(
    ("question", "text", "key"),
    [
        ([], "[1] Age now <= 49.5", "nodes"),
        (["--node", 0], "chosen", "candidates"),
        (["--row", 31], "Age now = 50", "steps"),
        (["--given", "Age now=49.5"], "old: false", "steps"),
        (["--importance"], "loss if shuffled", "features"),
        (["--stability", "--resamples", 3], "100%", "cuts"),
        (["--pruning"], "Brier score", "losses"),
    ],
)
def test_each_question_has_text_json_and_a_picture(run, tree, data, question, text, key):
    picture = tree.with_suffix(".svg")
    assert text in run("explain", tree, "--data", data, *question, "--plot", picture).out
    assert "<svg" in picture.read_text(encoding="utf-8")
    assert run("explain", tree, "--data", data, *question, "--json").json[key]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (["--node", 0], "needs a table"),
        (["--importance", "--pruning"], "separate questions"),
        (["--given", "age now=3"], 'Did you mean "Age now"'),
        (["--given", "Age now=old"], "old"),
        (["--given", "kind=a"], 'also uses "Age now"'),
    ],
)
def test_explain_refuses_what_it_cannot_answer(run, tree, question, message):
    result = run("explain", tree, *question)
    assert result.status == 2 and message in result.err


def test_fit_writes_no_tree_under_a_name_that_could_not_be_opened(run, data, tmp_path):
    result = run("fit", data, "--target", "old", "-o", tmp_path / "tree.yaml")
    assert result.status == 2 and ".json" in result.err
    assert not (tmp_path / "tree.yaml").exists()


def test_a_given_value_is_read_like_a_cell_of_a_file(run, write, tmp_path):
    data = write("owners.csv", "owner,y\n" + "No,a\nYes,b\nYes,b\n" * 9)
    run("fit", data, "--target", "y", "-o", tmp_path / "tree.json")
    path = run("explain", tmp_path / "tree.json", "--given", "owner=no", "--json").json
    assert path["prediction"] == "a"
