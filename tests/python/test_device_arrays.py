"""DLPack in both directions, with this module as the array library: CuPy or PyTorch need a real GPU."""

import contextlib
import ctypes
import os
import signal
import sys
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest

import odec

try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError:
    cuda = None
if cuda is None or cuda.cuInit(0) != 0:
    pytest.skip("no GPU", allow_module_level=True)

context = c_void_p()
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
CAPSULE_NAME = b"dltensor"


class Tensor(ctypes.Structure):
    """DLManagedTensor"""

    _fields_ = [
        *[("data", c_void_p), ("device_type", c_int32), ("device", c_int32), ("ndim", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("offset", c_uint64)],
        *[("manager", c_void_p), ("deleter", c_void_p)],
    ]


class DeviceArray:
    """Every `step`-th of some values. Their upload is only queued, on a stream of its own."""

    def __init__(self, values, step=1):
        pinned, memory, self.stream, self.uploaded = (c_void_p() for _ in range(4))
        size = c_size_t(values.nbytes)
        assert cuda.cuMemHostAlloc(byref(pinned), size, 0) == cuda.cuMemAlloc_v2(byref(memory), size) == 0
        ctypes.memmove(pinned, values.ctypes.data, values.nbytes)
        assert cuda.cuStreamCreate(byref(self.stream), 1) == cuda.cuEventCreate(byref(self.uploaded), 0) == 0
        assert cuda.cuMemcpyAsync(memory, pinned, size, self.stream) == 0
        assert cuda.cuEventRecord(self.uploaded, self.stream) == 0
        self.shape = values[::step].shape
        self.layout = c_int64(*self.shape), c_int64(step)
        self.tensor = Tensor(memory, 2, 0, 1, 2, 8 * values.itemsize, 1, *map(ctypes.pointer, self.layout))

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        assert cuda.cuStreamWaitEvent(c_void_p(stream), self.uploaded, 0) == 0
        return new_capsule(ctypes.addressof(self.tensor), CAPSULE_NAME, None)


def from_dlpack(producer):
    """Downloads, since the test must look at the values."""
    assert producer.__dlpack_device__() == (2, 0)
    capsule = producer.__dlpack__()
    tensor = Tensor.from_address(open_capsule(capsule, CAPSULE_NAME))
    values = np.empty(tensor.shape[: tensor.ndim], f"{'iuf'[tensor.code]}{tensor.bits // 8}")
    assert (
        cuda.cuMemcpyDtoH_v2(c_void_p(values.ctypes.data), c_void_p(tensor.data), c_size_t(values.nbytes))
        == 0
    )
    return values


MODEL = "param k = 1\nstate y = 1\ny' = -k*y"
K = np.linspace(0, 1, 2048)


@pytest.mark.parametrize("own_stream", [True, False])
@pytest.mark.parametrize("memory", [None, "32KiB"])
def test_the_solve_follows_the_data(own_stream, memory):
    k, y = DeviceArray(K.astype(np.float32), step=2), DeviceArray(K[:1024] + 1)
    stream = None if own_stream else k.stream.value
    result = odec.parse(MODEL).solve(duration=1, table={"k": k, "y": y}, stream=stream, memory=memory)
    assert result.device.startswith("gpu:0")
    assert not isinstance(result._native.final, np.ndarray)
    np.testing.assert_allclose(result.final["y"], (K[:1024] + 1) * np.exp(-K[::2]), rtol=1e-5)
    np.testing.assert_array_equal(result.on_host().final["y"], result.final["y"])
    assert set(result.status) == {"ok"}


def test_arrays_are_exchanged_with_their_own_gpu_current(monkeypatch):
    current = [1]

    @contextlib.contextmanager
    def select(number):
        current.append(number)
        yield
        current.pop()

    def on_its_gpu(function):
        def checked(*arguments, **keywords):
            assert current[-1] == 0, "another GPU is current"
            return function(*arguments, **keywords)

        return checked

    # As PyTorch behaves.
    torch = SimpleNamespace(Tensor=DeviceArray, cuda=SimpleNamespace(device=select))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(DeviceArray, "__dlpack__", on_its_gpu(DeviceArray.__dlpack__))
    monkeypatch.setitem(globals(), "from_dlpack", on_its_gpu(from_dlpack))
    result = odec.parse(MODEL).solve(duration=1, table={"k": DeviceArray(K[:3])})
    np.testing.assert_allclose(result.final["y"], np.exp(-K[:3]), rtol=1e-5)
    assert current == [1]


def test_a_sweep_can_be_on_the_gpu():
    result = odec.parse(MODEL).compile(duration=1, sweep={"y": [1, 2], "k": DeviceArray(K[:3])}).solve()
    np.testing.assert_allclose(result.final["y"], np.outer([1, 2], np.exp(-K[:3])), rtol=1e-5)


def test_inputs_on_different_devices_are_refused():
    with pytest.raises(odec.Error, match="different devices"):
        odec.parse(MODEL).solve(duration=1, table={"k": DeviceArray(K), "y": K})
    with pytest.raises(odec.Error, match="cannot run on `cpu`"):
        odec.parse(MODEL).solve(duration=1, table={"k": DeviceArray(K)}, device="cpu")


def test_a_forked_child_has_no_gpu():
    model = odec.parse(MODEL)
    model.solve(duration=1, device="gpu")
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            model.solve(duration=1, runs=2, device="gpu")
        except odec.Error as error:
            os._exit("spawn" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
