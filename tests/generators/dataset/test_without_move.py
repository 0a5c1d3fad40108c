"""Azure's file system has no `move` unless the account has a hierarchical namespace."""

from types import SimpleNamespace

import pyarrow as pa
from pyarrow import fs

import paracosm
from paracosm.generators.dataset import folder
from tests.support.paths import TEST_WORLDS
from tests.support.worlds import files


class Blobs:
    """A store in a local folder, which makes folders as it needs them."""

    def __getattr__(self, name):
        return getattr(fs.LocalFileSystem(), name)

    def open_output_stream(self, path, **options):
        self.create_dir(path.rpartition("/")[0])
        return fs.LocalFileSystem().open_output_stream(path, **options)

    def copy_file(self, source, target):
        self.create_dir(target.rpartition("/")[0])
        fs.LocalFileSystem().copy_file(source, target)

    def move(self, source, target):
        raise pa.ArrowNotImplementedError("FileSystem::Move() is not implemented for Azure Storage accounts")


def test_a_dataset_is_written_and_replaced_there_as_on_a_disk(tmp_path, monkeypatch):
    store = SimpleNamespace(from_uri=lambda _: (Blobs(), (tmp_path / "blobs").as_posix()))
    monkeypatch.setattr(folder, "fs", SimpleNamespace(**vars(fs) | {"FileSystem": store}))
    options = {"size": 20, "kinds": "action", "hops": 0, "workers": 1, "overwrite": True}
    for seed in (1, 2):
        for out in ("blobs://run", tmp_path / "disk"):
            assert len(paracosm.generate(TEST_WORLDS / "locker.world", 2, out=out, seed=seed, **options)) == 2
        assert files(tmp_path / "blobs") == files(tmp_path / "disk")
