"""We replace only what we wrote, and only with something whole."""

import errno
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import RELEASED, uvr
from test_alignment import cloud, named
from uvr_nmt import Translator
from uvr_nmt.errors import UserError
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.ownership import replacing_own


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from(["a", "b", "c/d", "c/e"])))))
def test_no_order_of_writes_loses_a_users_file(tmp_path_factory, turns):
    folder, theirs, ours = tmp_path_factory.mktemp("shared"), {}, {}
    for number, (by_user, names) in enumerate(turns):
        texts = dict.fromkeys(names, f"{number}\n")
        if by_user:
            theirs |= texts
            for name in names:
                write_lines(folder / name, [str(number)])
            continue
        try:
            with replacing_own(folder, "test") as scratch:
                for name in names:
                    write_lines(scratch / name, [str(number)])
        except UserError:
            assert names & theirs.keys()
        else:
            ours = texts
    assert {str(name): x.decode() for name, x in contents(folder).items()} == ours | theirs


def test_align_keeps_its_inputs_and_replaces_its_own_output(tmp_path):
    named("x", cloud(0)).save(tmp_path / "source.vec")
    named("z", cloud(0)).save(tmp_path / "target.vec")
    write_lines(tmp_path / "dictionary.txt", (f"x{i} z{i}" for i in range(99)))
    before = contents(tmp_path)
    command = "align source.vec target.vec --dictionary dictionary.txt --method procrustes --out"
    assert "is an input too" in uvr(*command.split(), ".", cwd=tmp_path).stderr
    assert contents(tmp_path) == before
    assert [uvr(*command.split(), "out", cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    write_lines(tmp_path / "out/dictionary.txt", ["corrected by hand"])
    assert "has changed since" in uvr(*command.split(), "out", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["index", "captions.txt", "--out", "."], "lookup.json"),
        (["explain", RELEASED / "vr", "The child sees a cross.", "--out", "a.html"], "a.html"),
    ],
    ids=["index", "explain"],
)
def test_a_strangers_file_is_not_overwritten(tmp_path, command, name):
    write_lines(tmp_path / "captions.txt", ["A red dog.", "A blue cat.", "A green frog."])
    write_lines(tmp_path / name, ["mine"])
    before = contents(tmp_path)
    assert f"{name}: is not " in uvr(*command, cwd=tmp_path).stderr
    assert contents(tmp_path) == before
    (tmp_path / name).unlink()
    assert [uvr(*command, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]


def test_a_folder_of_someone_elses_tables_is_not_taken_for_results(project):
    write_lines(project.folder / "thesis/tables/scores-toy.tex", ["mine"])
    project.only_text().config |= {"results_dir": ".", "name": "thesis"}
    assert "thesis: has `tables`, which no run of ours made" in project.run().stdout
    assert list(contents(project.folder / "thesis").values()) == [b"mine\n"]


def test_a_second_config_cannot_take_the_firsts_results(project):
    assert project.only_text().run("letters").returncode == 0
    shutil.copy(project.save(), project.folder / "other.yaml")
    other = "run", "--dry-run", "--configfile", "other.yaml"
    assert "holds the results of" in uvr(*other, cwd=project.folder).stderr
    project.save().unlink()
    assert uvr(*other, cwd=project.folder).returncode == 0


def test_a_run_cannot_start_from_the_model_that_it_would_replace(project):
    shutil.copytree(RELEASED / "text", project.model("text"))
    project.only_text().config |= {"start_from": str(project.model("text")), "model": {}}
    with pytest.raises(UserError, match="a model that this run would replace"):
        project.plan()


def test_a_full_disk_leaves_the_published_model(project, monkeypatch):
    project.only_text().config["training"]["max_updates"] = 2
    project.run_here("publish_model")
    before = contents(project.model("text"))
    project.config["training"]["max_updates"] = 3
    project.run_here("train")
    copy = shutil.copyfile

    def fill_up(source, target):
        if source.suffix == ".safetensors":
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", fill_up)
    with pytest.raises(OSError, match="No space"):
        project.run_here("publish_model")
    assert contents(project.model("text")) == before
    assert Translator.load(project.model("text")).translate(["The child."])
    # Nor does Snakemake delete it beforehand, for the rule's one output is empty.
    (target,) = (x for x in project.plan().targets if "/models/" in x)
    assert target == str(project.model("text") / ".published")
