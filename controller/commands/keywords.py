"""Gives a command's function the keywords of its groups of options, with their defaults, and checks them all."""

import importlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import ConfigDict, Field, create_model
from threadpoolctl import threadpool_limits

from controller.acquisition.options import File, Option
from firmware_bridge.settings import Settings, validate

Function = TypeVar("Function", bound=Callable[..., Any])
Files = File | Sequence[File]  # of a flag that may be repeated
Progress = Annotated[bool, Option("Shows a progress bar. The command line always does.", default=False)]
Plot = Annotated[File | None, Option("Draw it too.", "FILE.png", flags=("--plot", "--out"))]


class _Keywords(Settings):
    model_config = ConfigDict(allow_inf_nan=True)  # each command says in its own words what range it takes


def _one_thread() -> AbstractContextManager[object]:
    """Our matrices are small: more BLAS threads gain nothing, and on a busy machine they spin as they wait."""
    # Only a BLAS that is loaded can be limited, and SciPy brings its own. The command line spares that import.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        importlib.import_module("scipy.linalg")
    return threadpool_limits(1, "blas")


def _on_one_thread(results: Iterator[Any]) -> Iterator[Any]:
    with _one_thread():
        yield from results


def option_of(parameter: inspect.Parameter) -> Option:
    return parameter.annotation.__metadata__[0]


def command(**defaults: Any) -> Callable[[Function], Function]:
    """For a function whose parameters are annotated with an Option. `defaults` replace those of its groups."""

    def decorate(function: Function) -> Function:
        declared, parameters = inspect.signature(function), []
        for parameter in declared.parameters.values():
            if parameter.kind is not parameter.VAR_KEYWORD:
                parameters.append(parameter)
                continue
            for key, hint in get_args(parameter.annotation)[0].__annotations__.items():
                default = defaults.get(key, hint.__metadata__[0].default)
                parameters.append(inspect.Parameter(key, parameter.KEYWORD_ONLY, default=default, annotation=hint))

        @cache
        def model() -> type[Settings]:
            fields: dict[str, Any] = {}
            for one in parameters:
                default, option = ... if one.default is one.empty else one.default, option_of(one)
                fields[one.name] = one.annotation.__origin__, Field(default, ge=option.min, le=option.max)
            return create_model(function.__name__, __base__=_Keywords, **fields)

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            given = dict(**declared.bind_partial(*arguments).arguments, **keywords)
            valid = dict(validate(model(), given, function.__name__))
            if inspect.isgeneratorfunction(function):
                return _on_one_thread(function(**valid))
            with _one_thread():
                return function(**valid)

        checked.__signature__ = declared.replace(parameters=parameters)  # type: ignore[attr-defined]
        return checked  # type: ignore[return-value]

    return decorate


def listed(given: Files | None) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given or ()))
