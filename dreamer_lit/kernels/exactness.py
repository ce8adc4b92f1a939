"""Tells whether code and modules are exactly those that a kernel implements."""

import hashlib
import inspect
import warnings
from functools import cached_property
from typing import Any

from torch import nn
from torch.nn.modules import module as torch_modules

_GLOBAL_HOOKS = [
    hooks
    for name, hooks in vars(torch_modules).items()
    if name.startswith(("_global_forward", "_global_backward"))
]


class Original:
    """The plain code that one kernel stands in for.

    Args:
        digest: Of the source of this package's part of that code, when the kernel last matched it.
        names: Each class or module, with the names of its functions.
    """

    def __init__(self, kernel: str, digest: str, names: dict[Any, str]) -> None:
        self.kernel, self.digest = kernel, digest
        self.functions = [
            (owner, name, getattr(owner, name))
            for owner, listed in names.items()
            for name in listed.split()
        ]

    def source_digest(self) -> str:
        ours = [f for _, _, f in self.functions if not f.__module__.startswith("torch.")]
        try:
            source = "".join(map(inspect.getsource, ours))
        except (OSError, TypeError):
            return "unreadable"
        return hashlib.sha256(source.encode()).hexdigest()[:12]

    @cached_property
    def _is_unedited(self) -> bool:
        if (found := self.source_digest()) != self.digest:
            warnings.warn(
                f"The code behind the {self.kernel} kernel has been edited (its digest is now "
                f"{found}), so plain torch runs it, which is slower.",
                stacklevel=1,
            )
        return found == self.digest

    def is_in_force(self) -> bool:
        """False once a function has been edited in its file, or replaced in this process."""
        for owner, name, function in self.functions:
            if getattr(owner, name) is not function:
                return False
        return self._is_unedited


def has_hooks(module: nn.Module) -> bool:
    """Whether calling it would run a hook, or a `forward` set on this one object."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
        or any(_GLOBAL_HOOKS)
    )


def is_bare(module: nn.Module, kind: type) -> bool:
    return type(module) is kind and not has_hooks(module)


def overrides(module: nn.Module, *methods: str) -> bool:
    return not module.__dict__.keys().isdisjoint(methods)
