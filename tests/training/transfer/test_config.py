"""Experiments' files, and what the command says about bad ones before it loads PyTorch."""

import sys
from pathlib import Path

import pytest

import paracosm
from paracosm import ParacosmError, cli
from paracosm.generators.options import Options
from paracosm.training.transfer import config
from paracosm.training.transfer.config import SHIPPED, read_experiment

SMALL = """
[model]
name = "some/model"
[training]
tokens = 1000
[arms.plain]
[arms.taught]
world = "harbour"
generate = { tasks = 10, hops = "1-2" }
[tests.new]
world = ["harbour", "own.world"]
generate = { tasks = 5, patches = ["fix.world"] }
"""


@pytest.fixture
def read(tmp_path):
    def written(text=SMALL, *real, encoding="utf-8", **model):
        (tmp_path / "trial.toml").write_text(text, encoding=encoding)
        return read_experiment(str(tmp_path / "trial.toml"), list(real), **model)

    return written


def test_the_shipped_experiments_are_valid():
    assert set(SHIPPED) == {"composition", "hops", "scaling", "smoke", "tools", "tools-gpu", "worlds", "worlds-gpu"}
    for name in SHIPPED:
        experiment = read_experiment(name)
        for source in (*experiment.arms.values(), *experiment.tests.values()):
            if source.is_generated:
                Options.checked(**{key: value for key, value in source.generate.items() if key in Options.model_fields})


@pytest.mark.parametrize("name", ["tools", "tools-gpu"])
def test_no_arm_of_tools_sees_retail(name):
    experiment = read_experiment(name, tau2=Path("retail"))
    assert experiment.seeds == 3 and [test.measure for test in experiment.tests.values() if test.tau2] == [
        "next_call",
        "success",
    ]
    for arm in experiment.arms.values():
        assert not arm.also and (not arm.world or paracosm.load(arm.world).services == ["dictation"])


def test_generation_settings_pass_through_and_paths_start_at_the_file(read, tmp_path):
    experiment = read(SMALL + '[tests.real]\nfile = "questions.json"', encoding="utf-8-sig")
    assert experiment.arms["taught"].generate == {"tasks": 10, "hops": "1-2"}
    assert not experiment.arms["plain"].is_generated
    assert experiment.tests["new"].world == ["harbour", str(tmp_path / "own.world")]
    assert experiment.tests["new"].generate["patches"] == [str(tmp_path / "fix.world")]
    assert experiment.tests["real"].file == str(tmp_path / "questions.json")


def test_the_command_line_adds_questions_and_replaces_the_model(read):
    experiment = read(SMALL, Path("data/MuSiQue_v1.0 (dev).jsonl"), name="larger", device="cuda", dtype=None)
    assert experiment.tests["musique_v1-0-dev"].file == "data/MuSiQue_v1.0 (dev).jsonl"
    assert (experiment.model.name, experiment.model.device, experiment.model.dtype) == ("larger", "cuda", "float32")
    with pytest.raises(ParacosmError, match="already a test set called new"):
        read(SMALL, Path("new.json"))
    with pytest.raises(ParacosmError, match=r"^device: it should be 'cpu' or 'cuda'"):
        read(device="tpu")


def test_an_arm_may_have_its_own_method(read):
    experiment = read(SMALL.replace("[arms.taught]", '[arms.taught]\nmethod = "grpo"'))
    assert [experiment.training_of(arm).method for arm in experiment.arms] == ["sft", "grpo"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tokens =", "token =", "training: there is no setting `token`; did you mean `tokens`"),
        ("[model]", "[modle]", "did you mean `model`"),
        ("1000", '"1000"', "training.tokens: it should be a valid integer"),
        ("1000", "1,000", "isn't valid TOML.*line 5"),
        ("1000", "0", "greater than or equal to 1"),
        ("1000", "1000\nlearning_rate = nan", "finite"),
        ("1000", "1000\nmicro_batch = 3", "multiple of micro_batch"),
        ("1000", '1000\nmethod = "grpo"\ngroup = 3', "batch a multiple of it"),
        ("arms.plain", 'arms."../up"', "should match pattern"),
        ("hops =", "hop =", "did you mean `hops`"),
        ("hops =", "out =", "there is no setting `out`"),
        ("tasks = 10, ", "", "say how many tasks"),
        ('world = "harbour"', "", "`generate` needs a `world`"),
        ('["fix.world"]', "3", "patches should be a list"),
        ("[tests.new]", '[tests.new]\nfile = "a.json"', "give either"),
        ("[tests.new]", '[tests.a]\nfile = "a.json"\nmeasure = "next_call"\n[tests.new]', "have no solutions"),
    ],
)
def test_mistakes_are_named(read, old, new, message):
    with pytest.raises(ParacosmError, match=f"trial.toml.*{message}"):
        read(SMALL.replace(old, new))


def test_unreadable_files(read, monkeypatch):
    with pytest.raises(ParacosmError, match="The shipped ones are composition, hops"):
        read_experiment("hop")
    with pytest.raises(ParacosmError, match="isn't UTF-8"):
        read(encoding="utf-16")
    monkeypatch.setattr(config, "MAX_BYTES", 100)
    with pytest.raises(ParacosmError, match="larger than the limit"):
        read()


def test_an_unknown_arm_is_refused_before_anything_is_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["paracosm", "transfer", "smoke", "--out", str(tmp_path / "run"), "--arm", "ppo"])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "there is no arm ppo; choose from untrained, sft, grpo" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
