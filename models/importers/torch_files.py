"""Reading the tensors in a `torch.save` file of any PyTorch version, without running its pickled code.

`torch.load(weights_only=True)` rejects the two containers from before PyTorch 1.6, and every training
checkpoint that keeps a NumPy scalar or an argument namespace beside its weights. The unpickler here imports
nothing: each global that a file names becomes a record constructor, a dtype or an inert placeholder.
"""

import pickle
import struct
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

from e2vts.runtime.errors import E2vtsError

from .limits import check_byte_count
from .state_dict import StateDict

_STREAM_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
"""The first pickle of the stream container, from `torch.serialization`."""
_STATE_DICT_KEYS = ("model_state_dict", "state_dict", "model", "net", "model_state")
"""Keys under which training checkpoints keep the weights."""
_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _Placeholder:
    """Replaces an object of an unknown class, and discards whatever pickle passes to it."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> _Placeholder:
        return super().__new__(cls)

    def _discard_arguments(self, *arguments: Any, **keywords: Any) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = append = extend = add = _discard_arguments


class _StorageReference(NamedTuple):
    key: str
    offset: int = 0
    """In elements; nonzero only for the storage views of PyTorch 0.4 and earlier."""


class _TensorRecord(NamedTuple):
    storage: _StorageReference
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Container(NamedTuple):
    content: Any
    """The saved object, with a `_TensorRecord` for each tensor."""
    load_storage: Callable[[str], Tensor]


class _RestrictedUnpickler(pickle.Unpickler):
    """Loads one pickle from `file`, and records the dtype of each storage that it refers to."""

    def __init__(self, file: IO[bytes], tensors: dict[str, _TensorRecord] | None = None) -> None:
        """`tensors` holds the records that the tar container's persistent IDs name."""
        super().__init__(file, encoding="latin1")
        self.dtypes: dict[str, Any] = {}
        self._tensors = tensors

    def find_class(self, module: str, name: str, /) -> Any:
        # Functions and classes are created for each use, since a pickle can set their attributes.
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module in ("torch", "torch.cuda") and name in _DTYPES:
            return _DTYPES[name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *arguments: _TensorRecord(*arguments[:4])
        if module == "torch._utils" and name.startswith("_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch._utils" and name == "_rebuild_qtensor":
            raise E2vtsError("holds quantized tensors; save the model's state_dict() before quantization")
        if (module, name) == ("torch.nn.parameter", "Parameter"):
            return lambda tensor, *_: tensor
        return type("Placeholder", (_Placeholder,), {})

    def persistent_load(self, identifier: Any, /) -> Any:
        if isinstance(identifier, tuple) and identifier[0] == "storage":
            _, dtype, key, _device, _count, *view = identifier
            self.dtypes[key] = dtype
            return _StorageReference(key, view[0][1] if view and view[0] else 0)
        if self._tensors is not None and not isinstance(identifier, tuple):
            return self._tensors[str(identifier)]
        return type("Placeholder", (_Placeholder,), {})  # The class of a pickled module.


def read_state_dict(path: Path) -> StateDict | None:
    """Return the state dict in `path`, or None if it is not one of `torch.save`'s containers.

    Raises:
        E2vtsError: The file is damaged, too large, or holds objects instead of a state dict.
    """
    try:
        with path.open("rb") as file:
            container = _read_zip(file) or _read_tar(file) or _read_stream(file)
            return container and _build_state_dict(container)
    except E2vtsError:
        raise
    except Exception as error:  # Unpickling a damaged file can raise nearly any type.
        raise E2vtsError(f"damaged checkpoint ({type(error).__name__}: {error})") from None


def _build_state_dict(container: _Container) -> StateDict:
    content = container.content
    if isinstance(content, dict):
        values = (content.get(key) for key in _STATE_DICT_KEYS)
        content = next((value for value in values if isinstance(value, dict | _Placeholder)), content)
    entries = content if isinstance(content, dict) else {"": content}
    records = {name: value for name, value in entries.items() if name and isinstance(value, _TensorRecord)}
    if not records and any(isinstance(value, _Placeholder) for value in entries.values()):
        raise E2vtsError("holds pickled objects, which could run code; save only its state_dict()")
    if not records:
        raise E2vtsError(f"holds no state dict, at its top level or under one of {_STATE_DICT_KEYS}")
    keys = {record.storage.key for record in records.values()}
    storages = {key: container.load_storage(key) for key in keys}
    state = {
        str(name): storages[storage.key].as_strided(shape, strides, storage.offset + offset)
        for name, (storage, offset, shape, strides) in records.items()
    }
    check_byte_count(sum(4 * tensor.numel() for tensor in state.values()))
    return state


def _decode_storage(content: bytes, dtype: torch.dtype) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=dtype) if content else torch.empty(0, dtype=dtype)


def _read_storage(file: IO[bytes], dtype: torch.dtype) -> Tensor:
    """Read an int64 element count and the elements that follow it."""
    (count,) = struct.unpack("<Q", file.read(8))
    check_byte_count(size := count * dtype.itemsize)
    content = file.read(size)
    if len(content) < size:
        raise EOFError(f"a storage has {len(content)} of its {size} bytes")
    return _decode_storage(content, dtype)


def _read_zip(file: IO[bytes]) -> _Container | None:
    """Read the container of PyTorch 1.6 and later: `NAME/data.pkl`, and `NAME/data/KEY` for each storage."""
    file.seek(0)
    if file.read(4) != b"PK\x03\x04":
        return None
    archive = zipfile.ZipFile(file)
    names = archive.namelist()
    root = names[0].partition("/")[0]
    if f"{root}/data.pkl" not in names or f"{root}/constants.pkl" in names:
        return None
    if f"{root}/byteorder" in names and archive.read(f"{root}/byteorder") == b"big":
        raise E2vtsError("was saved on a big-endian machine; load and save it again with PyTorch")
    check_byte_count(sum(member.file_size for member in archive.infolist()))
    unpickler = _RestrictedUnpickler(archive.open(f"{root}/data.pkl"))
    return _Container(
        unpickler.load(),
        lambda key: _decode_storage(archive.read(f"{root}/data/{key}"), unpickler.dtypes[key]),
    )


def _read_stream(file: IO[bytes]) -> _Container | None:
    """Read the container up to PyTorch 1.5: three header pickles, the content, the keys and the storages."""
    file.seek(0)
    if _STREAM_MAGIC_NUMBER.to_bytes(10, "little") not in file.read(32):
        return None
    file.seek(0)
    for _ in range(3):
        _RestrictedUnpickler(file).load()
    unpickler = _RestrictedUnpickler(file)
    content = unpickler.load()
    storages = {key: _read_storage(file, unpickler.dtypes[key]) for key in _RestrictedUnpickler(file).load()}
    return _Container(content, storages.__getitem__)


def _read_tar(file: IO[bytes]) -> _Container | None:
    """Read the container of PyTorch 0.1: a tar file with the members `storages`, `tensors` and `pickle`."""
    file.seek(257)  # The offset of the magic bytes in a tar header.
    if file.read(5) != b"ustar":
        return None
    file.seek(0)
    with tarfile.open(fileobj=file, mode="r:") as archive:
        if "sys_info" not in archive.getnames():
            return None
        check_byte_count(sum(member.size for member in archive))
        storage_file, tensor_file, pickle_file = map(archive.extractfile, ("storages", "tensors", "pickle"))
        assert storage_file and tensor_file and pickle_file
        storages = {}
        for _ in range(_RestrictedUnpickler(storage_file).load()):
            key, _device, dtype = _RestrictedUnpickler(storage_file).load()
            storages[str(key)] = _read_storage(storage_file, dtype)
        views = {
            str(key): _StorageReference(str(root_key), offset)
            for key, root_key, offset, _count in _RestrictedUnpickler(storage_file).load()
        }
        tensors = {}
        for _ in range(_RestrictedUnpickler(tensor_file).load()):
            key, storage_key, _tensor_type = _RestrictedUnpickler(tensor_file).load()
            (rank,) = struct.unpack("<I4x", tensor_file.read(8))
            *layout, offset = struct.unpack(f"<{2 * rank + 1}q", tensor_file.read(8 * (2 * rank + 1)))
            storage = views.get(str(storage_key), _StorageReference(str(storage_key)))
            tensors[str(key)] = _TensorRecord(storage, offset, tuple(layout[:rank]), tuple(layout[rank:]))
        return _Container(_RestrictedUnpickler(pickle_file, tensors).load(), storages.__getitem__)
