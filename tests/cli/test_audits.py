import hashlib
from xml.etree import ElementTree

import pytest

from tests.audits.loans import CONTRACT, HONEST, LATE, loans


@pytest.fixture
def files(write):
    data, contract = write("loans.csv", loans().write_csv()), write("contract.yaml", CONTRACT)
    return ["--data", data, "--contract", contract]


@pytest.mark.parametrize(
    ("rules", "verdict", "status"), [(HONEST, "pass", 0), (LATE, "fail", 1)], ids=["pass", "fail"]
)
def test_only_a_pass_exits_with_zero(run, write, files, tmp_path, rules, verdict, status):
    reports = {kind: tmp_path / kind for kind in ("report", "markdown", "junit")}
    options = [each for kind, path in reports.items() for each in (f"--{kind}", path)]
    done = run("audit", write("rules.yaml", rules), *files, *options, "--json")
    assert (done.status, done.json["verdict"]) == (status, verdict)
    assert {each["status"] for each in done.json["checks"]} <= {"passed", "failed", "skipped"}
    digest = hashlib.sha256(files[1].read_bytes()).hexdigest()
    assert all(digest in reports[kind].read_text("utf-8") for kind in ("report", "markdown"))
    assert bool(ElementTree.parse(reports["junit"]).findall(".//failure")) == bool(status)


def test_the_text_shows_the_task_the_rule_and_the_verdict(run, write, files):
    out = run("audit", write("rules.yaml", LATE), *files).out
    assert "classification of defaulted" in out
    assert 'Used by "chased"' in out
    assert out.splitlines()[-1].startswith("FAIL")


def test_a_stray_word_is_reported_and_stops_nothing(run, write):
    lines = loans().select("debt", "defaulted").write_csv().splitlines()
    data = write("loans.csv", "\n".join([*lines, "unknown,no"]))
    done = run("audit", "--data", data, "--target", "defaulted", "--json")
    assert (done.status, done.json["verdict"]) == (1, "incomplete")
    assert [(each["code"], each.get("line")) for each in done.json["findings"]][1:] == [
        ("unreadable-cells", 2002)
    ]


def test_a_report_never_replaces_an_input_or_another_report(run, files, tmp_path):
    assert "replace an input" in run("audit", *files, "--report", files[3]).err
    same = tmp_path / "out"
    assert run("audit", *files, "--report", same, "--junit", same).status == 2
    assert files[3].read_text() == CONTRACT


def test_a_draft_does_not_erase_a_filled_contract(run, files):
    drafting = ["contract", files[1], "--target", "defaulted", "-o", files[3]]
    assert run(*drafting).status == 2
    assert files[3].read_text() == CONTRACT
    assert run(*drafting, "--force").status == 0
    assert "debt: {known_at: null}" in files[3].read_text()


@pytest.mark.parametrize(
    "text",
    [CONTRACT + "entitty: id\n", "stages: [a]\ndecided_at: a\nwaivers: [{code: gap, reason: Ok.}]"],
    ids=["misspelt", "waivers only"],
)
def test_a_draft_does_not_erase_a_half_written_contract(run, write, files, text):
    output = write("mine.yaml", text)
    assert run("contract", files[1], "--target", "defaulted", "-o", output).status == 2
    assert output.read_text() == text


def test_a_draft_replaces_an_untouched_draft(run, files, tmp_path):
    drafting = ["contract", files[1], "--target", "defaulted", "-o", tmp_path / "draft.yaml"]
    assert [run(*drafting).status for _ in range(2)] == [0, 0]


def test_a_report_is_not_written_under_the_name_of_another_format(run, files, tmp_path):
    assert "print that page" in run("audit", *files, "--report", tmp_path / "audit.pdf").err
