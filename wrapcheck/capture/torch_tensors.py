"""PyTorch's stand-ins are meta tensors, which pass for CUDA's. We note what each storage holds."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device, _triton
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from wrapcheck.capture import torch_recipes
from wrapcheck.capture.frameworks import is_installed
from wrapcheck.capture.recorder import (
    NotComputed,
    computed_by,
    doubt,
    give_up,
    multiprocessors,
    package_of,
    read_back,
    recorder,
    shows_values,
    uninitialised,
)
from wrapcheck.capture.storage import Storage, View, drawn
from wrapcheck.capture.swap import Idle, Opaque, Patch, swap
from wrapcheck.frontend.nvrtc import target_name
from wrapcheck.model.device import CAPABILITY, REGISTERS, SHARED_MEMORY, THREADS
from wrapcheck.model.dtypes import DTYPES, EXTRA_FLOATS, dtype_of
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Tensor

_CUDA, _META = torch.device("cuda", 0), torch.device("meta")
_CUDA_RELEASE = "12.8"  # for a build that has none
_SEEMS = {"device": _CUDA, "is_cuda": True, "is_meta": False}
_CONSTANTS = {"zeros": 0, "zero": 0, "ones": 1}
_COPIES = ("clone", "_to_copy", "copy", "lift_fresh_copy")


def stand_in(view: View) -> torch.Tensor:
    size, dtype = view.storage.tensor.dtype.itemsize, getattr(torch, view.dtype)
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.inference_mode(False):
        tensor = torch.empty_strided(view.shape, [s // size for s in view.strides], dtype=dtype, device=_META)
        vars(tensor.untyped_storage())["wrapcheck"] = view.storage
    return tensor


def view_of(tensor: torch.Tensor, why: str = "which is a meta tensor, and so has no values") -> View:
    """`why` is for a storage that has not been seen before."""
    with torch._C.DisableTorchFunction():
        if not tensor.is_meta:
            raise LabkitError(
                f"a kernel was given a real tensor on {tensor.device}. Make it within the check, with "
                'device="cuda", or with labkit.stand_in'
            )
        memory, size, shape = tensor.untyped_storage(), tensor.element_size(), tuple(tensor.shape)
        dtype, notes = str(tensor.dtype).removeprefix("torch."), vars(memory)
        if "wrapcheck" not in notes or notes["wrapcheck"].tensor.nbytes != memory.nbytes():
            notes["wrapcheck"] = Storage.blank(shape, memory.nbytes(), dtype, why)
        elif notes.get("watched") is not recorder().token and not tensor.is_inference() and tensor._version:
            notes["wrapcheck"].forget("which may have been changed outside the check")
        notes["watched"] = recorder().token
        recorder().frameworks.add("torch")
        strides = tuple(stride * size for stride in tensor.stride())
        return View(notes["wrapcheck"], int(tensor.storage_offset()) * size, shape, strides, dtype)


def patches() -> Iterator[Patch]:
    engine = torch.autograd._engine_run_backward

    def backward(*args: Any, **options: Any) -> Any:
        with _AsCuda():  # PyTorch has left the mode for the length of the call
            return engine(*args, **options)

    yield patch.object(torch.autograd, "_engine_run_backward", backward)
    for name, answer in _answers().items():
        yield swap(torch.cuda, name, answer, but_for="torch")
    idle = {name: getattr(Idle, name) for name in ("__init__", "__enter__", "__exit__", "idx")}
    yield patch.multiple(torch.cuda.device, create=True, **idle)
    if choice := getattr(getattr(torch, "accelerator", None), "device_index", None):  # older releases lack it
        yield patch.multiple(choice, create=True, **idle)
    yield swap(_triton, "has_triton", lambda: is_installed("triton"), but_for="torch")
    yield _cuda_build()
    yield _AsCuda()
    yield _Contents()


@contextlib.contextmanager
def _cuda_build() -> Iterator[None]:
    """Code asks `torch.version.cuda` to tell NVIDIA's GPUs from AMD's. PyTorch itself gets the truth."""

    def release(module: ModuleType) -> Any:
        own = vars(module)["cuda"]
        return own if package_of(sys._getframe(1)) == "torch" else own or _CUDA_RELEASE

    torch.version.__class__ = type("Version", (ModuleType,), {"cuda": property(release)})
    try:
        yield
    finally:
        torch.version.__class__ = ModuleType


def _answers() -> dict[str, Callable[..., Any]]:
    def capability(*_: Any, **__: Any) -> tuple[int, int]:
        recorder().asked_target = True
        return divmod(int(target_name(recorder().arch or CAPABILITY).strip("compute_af")), 10)

    def properties(*_: Any, **__: Any) -> Opaque:
        major, minor = capability()
        sizes = {"multi_processor_count": multiprocessors(), "max_threads_per_multi_processor": THREADS}
        sizes |= {"shared_memory_per_block": 48 * 1024, "shared_memory_per_block_optin": SHARED_MEMORY}
        sizes |= {"regs_per_multiprocessor": REGISTERS}
        return Opaque("the GPU", major=major, minor=minor, warp_size=32, **sizes)

    idle = ["synchronize", "set_device", "empty_cache", "current_stream", "default_stream", "stream"]
    idle += ["Stream", "Event", "set_stream", "manual_seed", "manual_seed_all"]
    fixed = {"is_available": True, "device_count": 1, "current_device": 0, "is_bf16_supported": True}
    fixed |= {"is_current_stream_capturing": False}
    return {
        **dict.fromkeys(idle, Idle),
        **{name: (lambda *_, value=value, **__: value) for name, value in fixed.items()},
        "get_device_name": lambda *_, **__: "NVIDIA GPU",
        "get_device_capability": capability,
        "get_device_properties": properties,
    }


def _is_cuda(device: Any) -> bool:
    return isinstance(device, str | torch.device) and str(device).partition(":")[0] == "cuda"


class _AsCuda(TorchFunctionMode):
    """Code often asserts `x.is_cuda`, or takes another path without it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, options = getattr(func, "__name__", ""), dict(kwargs or {})
        ours = bool(args) and isinstance(args[0], torch.Tensor) and args[0].is_meta
        if ours and name == "__get__" and getattr(func.__self__, "__name__", "") in _SEEMS:
            return _SEEMS[func.__self__.__name__]
        if ours and name in ("data_ptr", "const_data_ptr"):
            view = view_of(args[0])
            return view.storage.address() + view.offset
        if ours and name in ("untyped_storage", "storage"):
            view_of(args[0]).storage.forget("which may have been changed through its storage")
        if ours and name == "type" and len(args) == 1 and not options:
            return func(*args).replace(".meta.", ".cuda.")
        if ours and name == "scaled_dot_product_attention":
            doubt(f"calls `{name}`, whose result has other strides on a GPU. Pass that result in.")
        if ours and name in ("get_device", "record_stream"):
            return 0
        if ours and name in ("tolist", "numpy", "__array__", "__format__"):
            return func(args[0].cpu(), *args[1:], **options)
        if ours and name == "__repr__" and shows_values():
            return func(args[0].cpu(), *args[1:], **options)
        if name == "cuda":
            return args[0].to(_META)
        default = _device.CURRENT_DEVICE if func in _device._device_constructors() else None
        if _is_cuda(options.get("device") or default) or isinstance(options.get("device"), int):
            options["device"] = _META
        if name in ("tensor", "as_tensor", "asarray", "new_tensor"):  # on meta, these drop their data
            return self.from_data(func, args, options, ours)
        if name in ("to", "_parse_to"):
            args = [_META if _is_cuda(arg) or type(arg) is int else arg for arg in args]
        return func(*args, **options)

    def from_data(self, func: Any, args: Any, options: dict[str, Any], ours: bool) -> Any:
        new = func.__name__ == "new_tensor"
        if (ours and not new) or str(options.get("device") or ("meta" if ours else "")) != "meta":
            return func(*args, **options)
        wanted = options.pop("requires_grad", False)
        if args and isinstance(args[-1], list | tuple):
            args = (*args[:-1], tree_map_only(torch.Tensor, torch.Tensor.cpu, args[-1]))
        return func(*args, **options | {"device": "cpu"}).to(_META).requires_grad_(wanted)


class _Contents(TorchDispatchMode):
    """Constants, ranges and copies are followed. What any other op computes is unknown."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:  # or the first op would spend seconds importing it
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options, name = kwargs or {}, func.overloadpacket.__name__
        given = [leaf for leaf in tree_leaves((args, options)) if isinstance(leaf, torch.Tensor)]
        if not any(tensor.is_meta for tensor in given) and options.get("device") != _META:
            return func(*args, **options)
        if func.namespace not in ("aten", "prims", "prim", "profiler"):
            return self.custom(func, args, options)
        if torch.is_inference_mode_enabled():  # autograd would have split it into plainer ops
            with self:
                if (result := func.decompose(*args, **options)) is not NotImplemented:
                    return result
        if name == "_local_scalar_dense":
            real = _computed(args[0])
            return (read_back(view_of(args[0])) if real is None else real).item()
        if name == "_to_copy" and options.get("device") not in (None, _META):
            return func(_on_cpu(args[0]), **options)
        if recorder().computes and _only_reads(func):
            return func(*tree_map_only(torch.Tensor, _on_cpu, args), **options)
        if name == "copy_" and not args[0].is_meta:
            return func(args[0], _on_cpu(args[1]))
        for tensor in filter(lambda tensor: tensor.is_meta, given):
            view_of(tensor)
        if name.startswith("convolution") and not all(tensor.is_contiguous() for tensor in given):
            doubt(f"calls `{name}`, whose result may have other strides on a GPU. Pass that result in.")
        op = torch_recipes.Op(func, args, options, _storage_of) if recorder().computes else None
        try:
            result = func(*args, **options)
        except RuntimeError:
            if not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags):
                raise
            if op is None or func._schema.is_mutable or (real := op.result()) is None:
                what = f"calls `{name}`, whose result depends on a tensor's values. Pass that result in."
                give_up(what, NotComputed)
            result = tree_map_only(torch.Tensor, lambda tensor: torch.empty_like(tensor, device=_META), real)
        made, changed = self.note(func, args, options, given, result)
        if op:
            op.leave(result, made, changed)
        return result

    def note(
        self, func: Any, args: Any, options: Any, given: list[torch.Tensor], result: Any
    ) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """Gives the tensors that the op has made, and those that it has changed."""
        name, schema = func.overloadpacket.__name__, func._schema
        named = dict(zip((argument.name for argument in schema.arguments), args, strict=False)) | options
        changed = [named.get(a.name) for a in schema.arguments if a.alias_info and a.alias_info.is_write]
        old = {tensor.untyped_storage()._cdata for tensor in given}
        made = [r for r in tree_leaves(result) if _is_ours(r) and r.untyped_storage()._cdata not in old]
        changed = [] if torch.Tag.inplace_view in func.tags else [*filter(_is_ours, tree_leaves(changed))]
        for tensor in made + changed:
            why = uninitialised() if "empty" in name else computed_by(name)
            view_of(tensor, why).write(_values(name, named, tensor), why)
        return made, changed

    def custom(self, func: Any, args: Any, options: Any) -> Any:
        """On meta tensors only an op's fake would run, and its launches would go unseen."""
        defined = torch._library.custom_ops._maybe_get_opdef(func)
        if defined is None:
            give_up(f"calls the op `{func}`, whose launches cannot be seen. Call its Python function.")
        with self, _AsCuda():
            return defined._backend_fns.get("cuda", defined._init_fn)(*args, **options)


def _only_reads(op: Any) -> bool:
    """An op that gives nothing and changes nothing is an assertion, which a meta tensor would always pass."""
    return not op._schema.returns and not op._schema.is_mutable


def _is_ours(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_meta


def _storage_of(tensor: torch.Tensor) -> Storage:
    return view_of(tensor).storage


def _computed(tensor: torch.Tensor) -> torch.Tensor | None:
    return torch_recipes.reader(tensor, _storage_of(tensor))() if recorder().computes else None


def _on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    if (real := _computed(tensor)) is not None:
        return real.clone()
    values = read_back(view_of(tensor))
    if values.dtype.name in EXTRA_FLOATS:
        values = values.astype(np.float32)
    return torch.from_numpy(values).to(tensor.dtype)


def _values(op: str, named: dict[str, Any], result: torch.Tensor) -> Tensor | None:
    """What the op leaves in `result`, if that is known."""
    name, dtype = (
        op.removeprefix("new_").removesuffix("_like").rstrip("_"),
        str(result.dtype)[len("torch.") :],
    )
    source = named.get("src", named.get("self")) if name in _COPIES else None
    if name in ("full", "fill", "scalar_tensor"):
        source = named.get("fill_value", named.get("value", named.get("s")))
    source = _CONSTANTS.get(name, source)
    if dtype not in DTYPES:
        return None
    if name == "arange":
        start, step = named.get("start", 0), named.get("step", 1)
        return Tensor(
            tuple(result.shape), dtype, "arange" if (start, step) == (0, 1) else lambda i: start + i * step
        )
    if name in ("randint", "randperm") and "int" in dtype and result.numel():
        ends = named.get("low", 0), named.get("high", named.get("n"))
        return drawn(tuple(result.shape), dtype, *ends)
    if isinstance(source, int | float):
        return Tensor.of(np.array(source))
    if not isinstance(source, torch.Tensor) or str(source.dtype)[len("torch.") :] not in DTYPES:
        return None
    source = source if source.numel() == 1 else source.expand(result.shape)
    if source.is_meta:
        return view_of(source).read()
    own = dtype_of(source.dtype)
    source = source.float() if own.name in EXTRA_FLOATS else source
    return Tensor.of(source.detach().cpu().numpy().astype(own))
