import argparse
import io
import os
import pickle
import struct
import tarfile

import numpy as np
import pytest
import torch

from e2vts.models.importers.limits import MAX_BYTES
from e2vts.models.importers.torch_files import read_state_dict
from e2vts.runtime import E2vtsError

STORAGE = torch.arange(24.0)
STATE = {"transposed": STORAGE.view(4, 6).T, "offset": STORAGE[7:13].view(2, 3)}


def save_zip(content, path):
    torch.save(content, path)


def save_stream(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)


def save_tar(content, path):
    """Write PyTorch 0.1's container, for float32 tensors that are views of STORAGE."""
    tensors = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, torch.Tensor):
                tensors.append(value)
                return str(len(tensors) - 1)

    Pickler(pickled := io.BytesIO(), 2).dump(content)
    storages = pickle.dumps(1, 2) + pickle.dumps((99, "cpu", torch.FloatStorage), 2)
    storages += struct.pack("<q", len(STORAGE)) + STORAGE.numpy().tobytes() + pickle.dumps([], 2)
    records = pickle.dumps(len(tensors), 2)
    for key, tensor in enumerate(tensors):
        layout = [*tensor.shape, *tensor.stride(), tensor.storage_offset()]
        records += pickle.dumps((key, 99, None), 2) + struct.pack(
            f"<i4x{len(layout)}q", tensor.dim(), *layout
        )
    members = {"sys_info": b"", "pickle": pickled.getvalue(), "tensors": records, "storages": storages}
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


each_container = pytest.mark.parametrize("save", [save_zip, save_stream, save_tar])


@each_container
def test_strided_views_are_read_exactly(tmp_path, save):
    save(STATE, tmp_path / "model.pth")
    torch.testing.assert_close(read_state_dict(tmp_path / "model.pth"), STATE, atol=0, rtol=0)


@each_container
def test_objects_beside_the_weights_are_skipped(tmp_path, save):
    metadata = {"accuracy": np.float64(0.9), "losses": np.ones(3), "options": argparse.Namespace(epochs=3)}
    save({**metadata, "state_dict": STATE}, tmp_path / "model.pth")
    torch.testing.assert_close(read_state_dict(tmp_path / "model.pth"), STATE)


@pytest.mark.parametrize("save", [save_zip, save_stream])
def test_parameters_and_other_dtypes_are_read(tmp_path, save):
    state = torch.nn.BatchNorm2d(3).half().state_dict(keep_vars=True)
    state["empty"] = torch.zeros(0, dtype=torch.bfloat16)
    save(state, tmp_path / "model.pth")
    torch.testing.assert_close(read_state_dict(tmp_path / "model.pth"), dict(state))


@each_container
def test_pickled_code_is_never_run(tmp_path, save):
    class CreatesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    save({"cnn.conv0.weight": CreatesDirectory()}, tmp_path / "model.pth")
    with pytest.raises(E2vtsError, match="pickled objects"):
        read_state_dict(tmp_path / "model.pth")
    save({"extra": CreatesDirectory(), "model": STATE}, tmp_path / "model.pth")
    assert read_state_dict(tmp_path / "model.pth").keys() == STATE.keys()
    assert not (tmp_path / "created").exists()


@pytest.mark.parametrize("save", [save_zip, save_stream])
def test_a_whole_module_is_refused(tmp_path, save):
    save(torch.nn.Linear(2, 2), tmp_path / "model.pth")
    with pytest.raises(E2vtsError, match=r"save only its state_dict\(\)"):
        read_state_dict(tmp_path / "model.pth")


@each_container
def test_a_truncated_file_is_reported_as_damaged(tmp_path, save):
    save(STATE, path := tmp_path / "model.pth")
    content = path.read_bytes()
    path.write_bytes(content[: content.index(STORAGE.numpy().tobytes()) + 40])
    with pytest.raises(E2vtsError, match="damaged checkpoint"):
        read_state_dict(path)


@each_container
def test_a_tensor_beyond_the_size_limit_is_refused(tmp_path, save):
    save({"weight": STORAGE[:1].expand(MAX_BYTES)}, tmp_path / "model.pth")
    with pytest.raises(E2vtsError, match="beyond the limit"):
        read_state_dict(tmp_path / "model.pth")
