import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from files import write_image
from realdata import data_file
from scans import IMAGES, MODEL, SCORES, Reader, scans
from sklearn.metrics import roc_auc_score

from skshortcut import ShortcutAudit
from skshortcut.cli import main
from skshortcut.models import load_model


def summary(path="audit/report.json"):
    return json.loads(Path(path).read_text())


def test_scores_need_no_images_and_the_config_repeats_the_run(table, monkeypatch, tmp_path):
    names = ["--title", 'A "b"', "--names", "1=ill", "site=hospital", "--threshold", "0.3"]
    assert main(["audit", *SCORES, "--attributes", "site", *names]) == 3
    first = summary()
    direct = ShortcutAudit.from_predictions(
        table["used"], table["y"], table[["site"]], threshold=0.3
    )
    assert first["harm"][0]["auc_balanced"] == pytest.approx(direct.harm_["auc_balanced"].iloc[0])
    assert first["title"] == 'A "b"' and "rests on hospital" in first["first_page"]["headline"]
    monkeypatch.chdir("audit")
    assert main(["audit", "--config", "config.toml", "--out", "again"]) == 3
    assert summary("again/report.json") | {"written": 0} == first | {"written": 0}
    assert tomllib.loads(Path("again/config.toml").read_text())["table"] == str(tmp_path / "t.csv")


def test_the_exit_code_is_the_decision(table, rng):
    many = table.sample(4000, replace=True, random_state=0).reset_index(drop=True)
    many["sound"] = 2 * many["y"] - 1 + rng.normal(size=4000)
    many.assign(rare=many.index < 8, sex=many.index % 2).to_csv("many.csv")
    line = ["audit", "--table", "many.csv", "--label", "y", "--scores", "sound", "--attributes"]
    for extra, code, status in (
        (["sex"], 0, "clear"),
        (["sex", "rare"], 5, "open"),
        (["rare", "--require", "sex"], 0, "clear"),
        (["sex", "--max-gap", "0.01"], 5, "open"),
        (["sex", "rare", "--fail-on", "cannot_tell"], 3, "flagged"),
    ):
        assert (main(line + extra), summary()["first_page"]["status"]) == (code, status)


def test_a_covariate_explains_an_attribute(table):
    main(["audit", *SCORES, "--attributes", "site", "--covariates", "stage"])
    assert summary()["findings"][0]["verdict"] == "associated"


def test_label_noise_is_a_flag_and_is_kept_in_the_config(table, rng):
    site = rng.integers(2, size=2400)
    is_ill = rng.random(2400) < np.where(site, 0.8, 0.1)
    y = is_ill ^ (rng.random(2400) < 0.05)
    scores = 3 * is_ill - 1.5 + rng.normal(size=2400)
    pd.DataFrame({"y": y * 1, "site": site, "s": scores}).to_csv("t.csv", index=False)
    line = ["audit", "--table", "t.csv", "--label", "y", "--scores", "s", "--attributes", "site"]
    assert (main(line), main([*line, "--label-noise", "0"])) == (5, 3)
    assert main(["audit", "--config", "audit/config.toml"]) == 3


def test_several_findings(table):
    table.assign(b=table["y"].where(table.index > 19)).to_csv("t.csv", index=False)
    line = ["audit", "--table", "t.csv", "--labels", "y", "b", "--scores", "used", "sound"]
    assert main([*line, "--attributes", "site", "--threshold", "b=0.2"]) == 3
    found = summary()
    assert [row["images"] for row in found["performance"]] == [240, 220]
    assert [v["site"] == "associated" for v in found["grid"].values()] == [True, False]
    assert found["audits"]["b"]["settings"]["threshold"] == 0.2


def test_a_lead_goes_from_discover_to_audit(table):
    assert (
        main(["discover", *MODEL, *IMAGES, "--attributes", "site", "--thumbnails", "--n-cues", "1"])
        == 0
    )
    assert (
        "Matches site" in (page := Path("discover/report.html").read_text("utf-8"))
        and "<img" in page
    )
    cues = pd.read_csv("discover/cues.csv")
    assert (cues["cue 1 present"] == (table["site"] == "B")).all()
    cues.sample(frac=1).to_csv("cues.csv")
    line = [*SCORES, "--image", "file", "--join", "cues.csv", "--attributes", "cue 1 present"]
    assert main(["audit", *line, "--fail-on", "associated"]) == 5
    assert "may be the disease itself" in summary()["first_page"]["headline"]
    assert main(["audit", *line, "--not-disease", "cue 1 present"]) == 3


@pytest.mark.slow
def test_repair_writes_a_checkpoint_that_compare_finds_better(table, capsys):
    options = ["--attributes", "site", "--method", "fine_tune", "--lr", "0.1"]
    assert main(["repair", *MODEL, *IMAGES, *options]) == 0
    assert "Do not rely on this model" in Path("repair/original.html").read_text()
    mark, lesion = load_model("scans:Reader", "repair/model.pt").weights.tolist()
    assert abs(mark) < 0.1 * lesion and summary("repair/comparison.json")["n_images"] == 80
    line = [
        "compare",
        *MODEL,
        *IMAGES,
        "--other-checkpoint",
        "repair/model.pt",
        "--attributes",
        "site",
    ]
    assert main(line) == 0 and summary("compare/comparison.json")["outcome"] == "better"
    assert main(["compare", *SCORES[:-1], "sound", "used", "--attributes", "site"]) == 0
    assert "The second model is worse" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (["--out", "t.csv/x"], "--out"),
        (["--model-args", "colour=1"], "--model-args"),
        (["--checkpoint", "t.csv"], "--checkpoint"),
        (["--encoding", "klingon"], "--table: unknown encoding"),
        (["--threshold", "30"], "--threshold must"),
        (["--batch-size", "0"], "--batch-size must"),
        (["--device", "abacus"], "--device abacus"),
        (["--size", "0"], "--size"),
        (["--channels", "3"], "--size and --channels"),
        (["--mean", "1", "2"], "--mean"),
        (["--label", "age"], "continuous target is not supported"),
        (["--label", "patient", "--output", "0"], "240 different numbers"),
        (["--classes", "a", "b"], "--classes"),
        (["--suffix", ".jpg"], "--suffix"),
        (["--names", "x=y"], "--names"),
        (["--window", "1", "0"], "--window"),
        (["--scores", "used"], "--scores"),
        (["--config", "t.csv"], "--config"),
    ],
)
def test_a_fault_names_its_flag_and_writes_nothing(extra, named, table, capsys):
    assert main(["audit", *MODEL, *IMAGES, *extra]) == 2
    said = capsys.readouterr().err
    assert named in said and not re.search(r"\b[a-z_]+=[ ']", said) and not Path("audit").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("atributes = ['site']", "'atributes' is not a setting.*Did you mean 'attributes'"),
        ("thumbnails = 'no'", "true or false"),
        ("fail_on = 'all'", "fail_on = 'all' is not valid"),
        ("format_version = 2", "Upgrade"),
        ("label = 'y'\nscores = 'used'", "required: --table"),
    ],
)
def test_bad_configs(text, message, tmp_path, capsys):
    (tmp_path / "c.toml").write_text(text)
    assert main(["audit", "--config", str(tmp_path / "c.toml")]) == 2
    assert re.search(message, capsys.readouterr().err)


def test_scores_as_a_german_spreadsheet_saves_them(table, capsys):
    assert main(["audit", *SCORES]) == 5
    expected = summary()["performance"]["auc"]
    table.round(3).to_csv("t.csv", sep=";", decimal=",", encoding="utf-8-sig")
    assert main(["audit", *SCORES]) == 5
    assert summary()["performance"]["auc"] == pytest.approx(expected, abs=1e-3)
    table.assign(used=table["used"].where(table.index != 5, np.nan)).to_csv("t.csv")
    assert main(["audit", *SCORES]) == 2 and "lines 7" in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_gates_on_its_verdict(rng, tmp_path, capsys):
    X, y, attributes = scans(rng, 160)
    files = [
        write_image(tmp_path / f"{i}.png", (255 * x).astype("u1")).name for i, x in enumerate(X)
    ]
    write_image(tmp_path / "mask.png", np.pad(np.full((13, 13), 255, "u1"), (3, 0)))
    pd.DataFrame(
        {
            "File": files,
            "y": y,
            "Site": attributes["site"],
            "m": "mask.png",
            "age": attributes["age"].round(),
        }
    ).to_csv(tmp_path / "t.csv", sep=";")
    command = ["audit", "--model", "scans:Reader", "--image", "file", "--label", "y"]
    command += ["--checkpoint", str(tmp_path / "w.pt"), "--table", str(tmp_path / "t.csv")]
    command += ["--masks", "m", "--out", str(tmp_path / "out"), "--attributes", "age", "site"]
    for model, extra, code in (
        (Reader(0, 0), [], 4),
        (Reader(0), [], 5),
        (Reader(0), ["y", "--fail-on", "cannot_tell"], 3),
        (Reader(0), ["--fail-on", "cannot_tell"], 3),  # too few images to clear the age
        (Reader(0), ["--categories", "age", "--fail-on", "cannot_tell"], 3),
        (Reader(0), ["scanner"], 2),
        (Reader(0.5), [], 3),
    ):
        torch.save(model.state_dict(), tmp_path / "w.pt")
        assert main(command + extra) == code
    torch.save(Reader(0).state_dict(), tmp_path / "w.pt")
    assert main([*command[:-3], "--out", str(tmp_path / "bare"), "--fail-on", "cannot_tell"]) == 5
    assert "no column 'scanner'" in capsys.readouterr().err
    summary = json.loads((tmp_path / "out/report.json").read_text())
    assert {"site", "outside the anatomy (masked)"} <= {
        f["cue"] for f in summary["findings"] if f["verdict"] == "evidence_of_use"
    }


def test_codes_stay_as_they_were_typed(table):
    table.assign(version=np.where(table["site"] == "B", "2.1", "2.10")).to_csv("t.csv")
    for flag in ("--categories", "--attributes"):
        assert main(["audit", *SCORES, flag, "version"]) == 3
        assert {row["value"] for row in summary()["groups"]} == {"2.1", "2.10"}


def test_words_need_a_positive_class_for_a_threshold(table, capsys):
    table.assign(y=np.where(table["y"], "abnormal", "normal"), used=50 + table["used"]).to_csv(
        "t.csv"
    )
    for extra in ([], ["--threshold", "51"]):
        assert main(["audit", *SCORES, *extra]) == 2 and "--positive" in capsys.readouterr().err
    assert main(["audit", *SCORES, "--threshold", "51", "--positive", "abnormal"]) != 2
    found, ill = summary(), table["used"][table["y"] == 1]
    assert found["operating_points"][0]["sensitivity"] == pytest.approx((ill >= 1).mean())
    assert "positive class is abnormal" in found["first_page"]["audited"]


@pytest.mark.parametrize(
    "labels", [["--labels", "found"], ["--labels", "Mass", "Pleural effusion"]]
)
@pytest.mark.parametrize("files", [("t.csv", "s.csv"), ("s.csv", "t.csv")])
def test_scores_of_some_images_are_joined_to_the_labels_of_all(files, labels, table):
    other = table.index % 3 == 0
    found = np.where(table["y"], "Mass", "No Finding") + np.where(other, "|Pleural effusion", "")
    table.assign(found=found, Mass=table["y"], **{"Pleural effusion": other}).to_csv("t.csv")
    scores = {"p_pleural_effusion": other + np.sin(table.index), "p_mass": table["sound"]}
    table[["file"]].assign(**scores)[:99:-1].to_csv("s.csv")
    line = ["--table", files[0], "--join", files[1], "--image", "file", "--group", "patient"]
    assert main(["audit", *line, *labels, "--scores", *scores]) != 2
    assert {row["finding"]: row["auc"] for row in summary()["performance"]} == pytest.approx(
        {
            "Mass": roc_auc_score(table["y"][100:], table["sound"][100:]),
            "Pleural effusion": roc_auc_score(other[100:], scores["p_pleural_effusion"][100:]),
        }
    )


@pytest.mark.slow
def test_chexnets_scores_give_its_published_aucs(rng, tmp_path):
    names = ("chexnet_preds.csv.gz", "nih_Data_Entry_2017_v2020.csv.gz", "chexnet_aucs.csv")
    scores, labels, published = (str(data_file(f"metadata/{name}")) for name in names)
    published = pd.read_csv(published, index_col="label")["auc"]
    line = ["audit", "--table", scores, "--join", labels, "--image", "Image Index"]
    line += ["--labels", "Finding Labels", "--group", "Patient ID", "--out", str(tmp_path)]
    assert main([*line, "--scores", *rng.permutation("prob_" + published.index)]) != 2
    found = {row["finding"]: row["auc"] for row in summary(tmp_path / "report.json")["performance"]}
    assert found == pytest.approx(published.to_dict(), abs=1e-6)
