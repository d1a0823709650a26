import gzip
import io
import tarfile
import zipfile

import pytest

from support import resolve, run_job, run_rule, snakemake
from uvr_nmt.corpora.download import fetch, unpack
from uvr_nmt.corpora.sources import DOWNLOADS, Download
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.util.reading import read_json, sha256


def tokenise_multi30k(folder, mirror):
    experiments = "experiments=[{corpus: multi30k-en-de, systems: [text]}]"
    config = ["name=x", experiments, "cache_dir=cache", f"mirror={mirror}"]
    return snakemake("--until", "tokenise", "--config", *config, cwd=folder)


def test_just_the_wanted_member_of_an_archive_is_kept(served, tmp_path):
    folder, url = served
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for name in ("val2017/1.jpg", "val2017/2.jpg", "val2017x/3.jpg"):
            archive.writestr(name, name)
    out = tmp_path / "out"
    fetch(Download(f"{url}/a.zip", sha256(folder / "a.zip"), ("val2017",)), out, tmp_path)
    assert sorted(path.name for path in out.rglob("*")) == ["1.jpg", "2.jpg", "val2017"]


def test_multi30k_downloads_and_matches_its_hashes(shared, served, tmp_path):
    folder, url = served
    for path in shared.glob("multi30k/data/task1/[ri]*/*"):
        (folder / path.name).symlink_to(path)
    result = tokenise_multi30k(tmp_path, url)
    assert result.returncode == 0, result.stdout
    assert "read 29,000" in result.stdout
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("corpus", ["americasnlp-es-hch", "sorbian-de-dsb", "mafand-en-sw"])
def test_low_resource_corpora_download_plain_or_compressed(shared, served, tmp_path, corpus):
    folder, url = served
    config = {"name": "x", "experiments": [{"corpus": corpus, "systems": "semi_supervised"}]}
    places = {"data_dir": tmp_path / "data", "cache_dir": tmp_path / "cache", "mirror": url}
    plan = make_plan(resolve(config | places | {"results_dir": tmp_path}))
    wanted = {job.download.name for job in plan.jobs["fetch"].values()}
    for path, download in DOWNLOADS.items():
        if download.name in wanted:
            text = gzip.decompress((shared / path).read_bytes())
            is_packed = download.name.endswith(".gz")
            (folder / download.name).write_bytes(gzip.compress(text, 1) if is_packed else text)
    assert len(run_rule(plan, "fetch")) == len(wanted) >= 6
    (dev,) = (
        job
        for job in plan.jobs["tokenise"].values()
        if job.out.name.split("-")[2] == "dev" and not job.text.reversed_direction
    )
    run_job(plan, dev)
    assert read_json(dev.counts)["kept"] in (994, 677, 1791)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "failed (404"), (b"\x1f\x8b cut short", "sha256")]
)
def test_a_failed_or_wrong_download_stops_the_run(served, tmp_path, content, cause):
    folder, url = served
    if content:
        for split in ("train", "val", "test_2016_flickr", "test_2017_flickr", "test_2017_mscoco"):
            for suffix in ("en.gz", "de.gz", "txt"):
                (folder / f"{split}.{suffix}").write_bytes(content)
    result = tokenise_multi30k(tmp_path, url)
    assert result.returncode == 1
    assert cause in result.stdout
    assert "put it at data/multi30k/data/task1/" in result.stdout
    assert "Traceback" not in result.stdout
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("data/../../evil", 1, "outside its folder"),
        ("/data/evil", 1, "outside its folder"),
        ("data/zeros", 70 << 20, "more than 200 times its size"),
        ("other", 1, "has no member data"),
    ],
)
def test_an_archive_stays_in_its_folder_and_its_limit(tmp_path, name, size, message):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        link = tarfile.TarInfo("data")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        member = tarfile.TarInfo(name)
        member.size = size
        archive.addfile(member, io.BytesIO(bytes(size)))
    with pytest.raises(UserError, match=message):
        unpack(tmp_path / "a.tgz", ("data",), tmp_path / "deep" / "out")
    assert [path.name for path in tmp_path.rglob("*")] == ["a.tgz"]
