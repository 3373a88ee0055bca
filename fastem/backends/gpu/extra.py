"""The libraries of the extra `gpu`."""

import importlib
from typing import Any


def required(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"A GPU needs PyTorch and Triton, which fastem's `gpu` extra installs ({error}).") from error
