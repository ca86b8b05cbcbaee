"""A pretend CUDA device on a CPU. Values are real, and each storage is tagged with its device.

As CUDA does, it refuses to mix devices, to give NumPy a device's tensor and to draw with a CPU's generator,
and it autocasts by CUDA's lists. It counts the places at which the CPU would wait. It says nothing of
kernels, NCCL, streams or speed.
"""

import re
import sys
import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

real_torch = torch._C.DisableTorchFunction
READ_BACK = {"item", "tolist", "__int__", "__float__", "__bool__", "__index__"}
SIZED_BY_VALUES = {"nonzero", "unique", "masked_select"}
MAY_CROSS = {"copy_", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "__set__", "__deepcopy__"}
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}


def _storage(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def _is_on_gpu(tensor):
    return not tensor.is_mkldnn and getattr(_storage(tensor), "is_on_gpu", False)


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)


def _is_cuda(device):
    return torch.device(device).type == "cuda"


class PretendGpu(TorchFunctionMode):
    """Sees every call to torch.

    Attributes:
        waits: How often the CPU would have waited for the GPU, by cause and line of kgmodels.
        computed: How many operations ran on it, by the type of their result.
        max_activations: With a number, any larger activation [B, N, H] runs out of memory.
    """

    def __init__(self):
        super().__init__()
        self.waits, self.computed, self.max_activations = Counter(), Counter(), None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        # An OpOverload comes from a dispatch mode, and so from within a call that was checked.
        if name in ("_parse_to", "device") or isinstance(function, torch._ops.OpOverload):
            return function(*args, **kwargs)
        if name == "pin_memory":
            _storage(pinned := args[0].clone()).is_page_locked = True
            return pinned
        if name in ("to", "cpu", "cuda"):
            return self._move(function, name, args, kwargs)
        if name == "backward":
            return self._backward(args[0])
        given = list(_tensors([args, list(kwargs.values())]))
        device = kwargs.get("device")
        on_gpu = any(map(_is_on_gpu, given)) if device is None else _is_cuda(device)
        if not on_gpu:
            return function(*args, **kwargs)
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if device is not None:
            made = function(*args, **kwargs | {"device": "cpu"})
            if name in ("tensor", "as_tensor", "asarray"):
                self._wait("upload")
                made = made.clone()
            return self._tagged(made)
        self._check(name, args, given)
        return self._tagged(function(*args, **kwargs), given)

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if name not in ("device", "is_cpu", "is_cuda", "grad") or not _is_on_gpu(tensor):
            return getter(tensor)
        if name == "grad":
            return self._tagged(getter(tensor))
        return {"device": torch.device("cuda", 0), "is_cpu": False, "is_cuda": True}[name]

    def _move(self, function, name, args, kwargs):
        tensor, copy = args[0], kwargs.pop("copy", False)
        to_gpu, dtype, is_async = name == "cuda", None, False
        if name == "to":
            device, dtype, is_async, _ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if device is not None and device.type == "meta":
                return function(*args, **kwargs)
            like = next(_tensors(args[1:]), tensor if device is None else None)
            to_gpu = _is_cuda(device) if like is None else _is_on_gpu(like)
        moves = to_gpu != _is_on_gpu(tensor)
        if moves and not (to_gpu and is_async and getattr(_storage(tensor), "is_page_locked", False)):
            self._wait("upload" if to_gpu else "download")
        moved = tensor.to(dtype or tensor.dtype, copy=moves or copy)
        return self._tagged(moved) if to_gpu else moved

    def _backward(self, loss):
        # `Tensor.backward` would run unseen, and a checkpointed layer would then find itself on the CPU.
        seed = torch.ones_like(loss)
        with self:
            torch.autograd.graph._engine_run_backward(
                (loss,), (seed,), False, False, (), allow_unreachable=True, accumulate_grad=True
            )

    def _check(self, name, args, given):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda tensor to numpy. Use Tensor.cpu() first.")
        if name in READ_BACK | SIZED_BY_VALUES or name == "new_tensor":
            self._wait(name)
        if name in INDEXING:
            given = self._check_indices(*args[:3])
        if name not in MAY_CROSS and any(tensor.ndim and not _is_on_gpu(tensor) for tensor in given):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")

    def _check_indices(self, tensor, index, value=None):
        """Return the tensors that must be on the GPU. A slice may be assigned from another device."""
        indices, parts = list(_tensors(index)), index if isinstance(index, tuple) else (index,)
        if not _is_on_gpu(tensor) and any(_is_on_gpu(one) and one.ndim for one in indices):
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor")
        if any(one.dtype == torch.bool or not one.ndim or not _is_on_gpu(one) for one in indices):
            self._wait("index")
        is_basic = all(part is None or part is ... or isinstance(part, int | slice) for part in parts)
        return [] if is_basic or not isinstance(value, Tensor) else [tensor, value]

    def _tagged(self, result, but=()):
        for tensor in _tensors(result):
            if not tensor.is_mkldnn and not any(tensor is other for other in but):
                if self.max_activations and tensor.ndim == 3 and tensor.numel() > self.max_activations:
                    raise torch.OutOfMemoryError("CUDA out of memory.")
                _storage(tensor).is_on_gpu = True
                self.computed[tensor.dtype] += 1
        return result

    def _wait(self, cause):
        frame = sys._getframe()
        while frame and not frame.f_globals.get("__name__", "").startswith("kgmodels."):
            frame = frame.f_back
        self.waits[cause, f"{frame.f_globals['__name__']}:{frame.f_lineno}" if frame else ""] += 1


@cache
def _autocast_rules():
    """Read CUDA's rule for each operation from torch's own header."""
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text().replace("\\\n", " ")
    rules = {"norm.Scalar": "FP32", "norm.ScalarOpt_dim": "FP32"}
    for rule in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        line = re.search(rf"#define AT_FORALL_{rule}\(_\)(.*)", header)[1]
        rules |= {".".join(filter(None, name)): rule for name in re.findall(r"_\((\w+)(?:, (\w+))?\)", line)}
    return rules


def _autocast_kernel(name, rule):
    packet, _, overload = name.partition(".")
    operation = getattr(getattr(torch.ops.aten, packet), overload or "default")
    names = [argument.name for argument in operation._schema.arguments]
    autocast_key = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)

    def run(*args, **kwargs):
        with real_torch(), torch._C._ExcludeDispatchKeyGuard(autocast_key):
            if rule == "FP32_SET_OPT_DTYPE" and (dict(zip(names, args, strict=False)) | kwargs).get("dtype"):
                return operation(*args, **kwargs)
            half = torch.get_autocast_dtype("cpu")
            floats = [tensor for tensor in _tensors(args) if tensor.dtype in (half, torch.float32)]
            is_half = rule == "LOWER_PRECISION_FP" or (
                rule == "PROMOTE" and all(tensor.dtype == half for tensor in floats)
            )
            dtype = half if is_half else torch.float32
            cast = [value.to(dtype) if any(value is one for one in floats) else value for value in args]
            return operation(*cast, **kwargs)

    return run


class _Autocast:
    """Stands for `torch.autocast`. CUDA's switch works the CPU's dispatch key, and the CPU's does nothing."""

    def __init__(self, device_type, dtype=None, enabled=True, cache_enabled=None):
        self.acts, self.dtype, self.enabled = device_type == "cuda", dtype or torch.float16, enabled

    def __enter__(self):
        self.before = torch._C.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
        if self.acts:
            self._set(self.enabled, self.dtype)

    def __exit__(self, *_):
        self._set(*self.before)

    def _set(self, enabled, dtype):
        for device in ("cpu", "cuda"):
            torch.set_autocast_enabled(device, enabled)
        torch.set_autocast_dtype("cpu", dtype)


@contextmanager
def _cuda_autocast():
    """Give the CPU's autocast key CUDA's lists."""
    rules = _autocast_rules()
    with torch.library._scoped_library("aten", "IMPL") as library:
        with warnings.catch_warnings(action="ignore"):
            for qualified in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCPU"):
                if qualified.startswith("aten::") and (name := qualified.removeprefix("aten::")) not in rules:
                    library.impl(name, torch.library.fallthrough_kernel, "AutocastCPU", allow_override=True)
            for name, rule in rules.items():
                library.impl(name, _autocast_kernel(name, rule), "AutocastCPU", allow_override=True)
        yield


def _unseen(function):
    """Let a function see where its tensors really are."""

    def run(*args):
        with real_torch():
            return function(*args)

    return run


def _forget_the_hardware():
    """Clear what Accelerate and transformers remember of the machine."""
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)
    if module := sys.modules.get("transformers.utils.import_utils"):
        for name, function in vars(module).items():
            if "cuda" in name and hasattr(function, "cache_clear"):
                function.cache_clear()


@contextmanager
def pretend_gpu(has_bf16=True, memory=24e9, count=1):
    """Within the block, this process has a CUDA device. Yield its `PretendGpu`."""
    # Imported before CUDA is said to exist.
    import accelerate.state
    import safetensors.torch
    import torch._dynamo
    import torch.utils.checkpoint

    major = 8 if has_bf16 else 7
    answers = {
        "is_available": True,
        "device_count": count,
        "set_device": None,
        "current_device": 0,
        "synchronize": None,
        "is_bf16_supported": has_bf16,
        "is_current_stream_capturing": False,
        "get_device_name": "a pretend GPU",
        "get_device_capability": (major, 0),
        "get_device_properties": SimpleNamespace(total_memory=memory, major=major, minor=0),
        "memory_allocated": 0,
        "max_memory_allocated": 0,
        "reset_peak_memory_stats": None,
    }
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(accelerate.state, "get_torch_accelerator_backend", lambda: ("cuda", count))
        patch.setattr(accelerate.state.PartialState, "default_device", torch.device("cuda"))
        patch.setattr(safetensors.torch, "_flatten_as_ptr", _unseen(safetensors.torch._flatten_as_ptr))
        checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
        patch.setitem(checks, "default", _unseen(checks["default"]))
        patch.setattr(torch, "autocast", _Autocast)
        _forget_the_hardware()
        stack.callback(_forget_the_hardware)
        stack.enter_context(_cuda_autocast())
        yield stack.enter_context(PretendGpu())
