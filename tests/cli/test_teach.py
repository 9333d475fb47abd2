"""What ``teach`` keeps between its runs, and what it notices."""

import json
from pathlib import Path

import pandas as pd
import pytest
from teaching import OUT, taught, teach, write_marked_study

from skshortcut.cli._answers import COLUMNS, read_task

RELEASED = Path(__file__).parents[1] / "released"
LEAD = ("--leads", "cues.csv")


@pytest.fixture
def marked(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_marked_study(rng)


def task():
    return json.loads((OUT / "task.json").read_text())


def save_answers(path, keys, answer, time=5):
    path.parent.mkdir(exist_ok=True)
    rows = [(key, "mark", answer, time, 2) for key in keys]
    pd.DataFrame(rows, columns=COLUMNS).to_csv(path, index=False)


def test_examples_replace_earlier_examples_and_no_other_answer(marked, capsys):
    names, keys = marked.index, marked.tolist()
    assert teach(*LEAD, "--examples", *names[:3]) == 0
    save_answers(OUT / "answers-page.csv", keys[:1], "yes")
    save_answers(OUT / "answers-by-hand.csv", keys[5:6], "yes", time=0)
    save_answers(OUT / "answers-no.csv", keys[3:4], "no")
    expected = dict.fromkeys([keys[0], keys[2], keys[5]], "yes") | {keys[3]: "no"}
    for _ in range(2):
        assert teach(*LEAD, "--examples", *names[2:4]) == 0
        assert taught() == expected
    assert "no or skip for 1 of the --examples" in capsys.readouterr().out

    assert teach(*LEAD) == 0
    assert taught() == expected
    assert "examples of an earlier run are kept" in capsys.readouterr().out


def test_answers_that_did_not_arrive_are_counted_and_can_be_read_where_they_are(marked, capsys):
    assert teach(*LEAD) == 0
    assert "No answer has arrived" not in capsys.readouterr().err
    questions, prefix = task()["questions"], f"answers-{task()['id']}-"
    save_answers(OUT / f"{prefix}1.csv", questions[:2], "no")
    save_answers(Path("downloads", f"{prefix}2 (1).csv"), questions, "no")
    save_answers(Path("downloads", "answers-of-another-task.csv"), questions, "yes", time=9)

    assert teach(*LEAD) == 0
    warning = capsys.readouterr().err
    assert "4 of the last page's 6" in warning and f"{prefix}*.csv" in warning

    save_answers(Path("downloads", f"{prefix}3.csv"), task()["questions"], "no")
    assert teach(*LEAD, "--answers", "downloads") == 0
    assert "No answer has arrived" not in capsys.readouterr().err
    assert list(taught().values()) == ["no"] * 8


def test_too_few_examples_are_counted(marked, capsys):
    assert teach("--examples", *marked.index[:3]) == 2
    assert "5 or more images with a yes, and has 3" in capsys.readouterr().err


def test_a_file_that_is_listed_twice_is_shown_once(marked):
    table = pd.read_csv("t.csv")
    pd.concat([table, table]).sort_values("file").to_csv("t.csv", index=False)
    assert teach(*LEAD, "--examples", marked.index[0]) == 0
    assert len(set(task()["questions"])) == 6
    assert (OUT / "questions.html").read_text("utf-8").count("<figure") == 7


def test_a_task_of_version_1_opens():
    task = read_task(RELEASED / "teach-task-1.json", "ruler", RELEASED / "taught-2.csv")
    assert (task.file_prefix, task.round, task.questions) == ("answers-5f0c2a9e-", 2, ["kc3-7d"])
