"""Writing into a folder that may hold a user's files too. We replace only what we wrote."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from uvr_nmt.errors import UserError
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.reading import read_json, sha256


@contextmanager
def replacing_own(
    folder: Path, kind: str, inputs: Collection[Path] = (), in_results: bool = False
) -> Iterator[Path]:
    """Yield a scratch folder whose files then replace the last ones of this `kind` in `folder`.

    A hidden file lists what was written, with hashes. If a file in the way is not as listed, or is
    one of `inputs`, nothing is replaced. A results folder is checked as a whole, so there a list
    may be lacking.
    """
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / f".uvr-{kind}.json"
    before: dict[str, list[str]] = read_json(listing) if listing.exists() else {}

    def is_ours(name: str) -> bool:
        return (folder / name).is_file() and sha256(folder / name) in before.get(name, ())

    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        yield Path(scratch)
        new = {name: [digest] for name, digest in file_hashes(Path(scratch)).items()}
        for name in (name for name in new if os.path.lexists(folder / name)):
            if any(map((folder / name).samefile, inputs)):
                raise UserError(f"{folder / name}: is an input too. Write to another folder.")
            if not (is_ours(name) or (in_results and not before)):
                state = "has changed since uvr-nmt wrote it" if name in before else "is not ours"
                raise UserError(f"{folder / name}: {state}, so nothing is replaced. Move it away.")
        # Until the last rename, a file may be either the old one or the new.
        write_json(listing, before | {name: before.get(name, []) + new[name] for name in new})
        for name in filter(is_ours, before.keys() - new.keys()):
            (folder / name).unlink()
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(folder / name)
        write_json(listing, new)


def file_hashes(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files}
