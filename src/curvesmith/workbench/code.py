"""The command and the Python that give what is on screen."""

import inspect
import json
import os
import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import curvesmith
from curvesmith.data.schema import Schema
from curvesmith.inference.summary import Questions, summarise
from curvesmith.workbench.command import Job
from curvesmith.workbench.request import Request

LINE_LENGTH = 88


def command_line(request: Request) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return f"curvesmith fit {join(request.arguments)}"


def keywords_for(function: Callable[..., Any], job: Job) -> dict[str, Any]:
    """The parts of the request that a public function takes, and that are not its defaults."""
    given = job.spec._asdict() | {"by": job.by}
    for name in ("x", "y", "by"):
        if isinstance(given[name], list | tuple):
            given[name] = given[name][0] if len(given[name]) == 1 else list(given[name])
    return _unusual(given, function)


def _unusual(given: Mapping[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    return {
        name: given[name]
        for name, taken in inspect.signature(function).parameters.items()
        if name in given and not _is_usual(given[name], taken.default)
    }


def _is_usual(value: Any, default: Any) -> bool:
    if type(value) is curvesmith.ReadOptions:
        return not _settings(value)
    return value in (None, default, "auto") or (
        isinstance(value, list | tuple | dict) and not value
    )


def _settings(record: Any) -> dict[str, Any]:
    values = {field.name: (getattr(record, field.name), field.default) for field in fields(record)}
    return {
        name: value
        for name, (value, default) in values.items()
        if default is MISSING or not _is_usual(value, default)
    }


def python(request: Request, schema: Schema) -> str:
    job = request.job
    function, name = ("fit_groups", "fits") if job.is_grouped else ("fit", "fit")
    keywords = keywords_for(getattr(curvesmith, function), job) | {"data": request.document.name}
    leading = []
    for first in ("x", "y", "model"):
        if first not in keywords:
            break
        leading.append(_literal(keywords.pop(first)))
    asked = {key: _as_typed(value) for key, value in job.questions(schema).items()}
    asked = _unusual(asked, summarise) | {
        key: asked[key] for key in asked.keys() - Questions.__annotations__
    }
    summary = _call(f"{name}.summary", asked)
    lines = [
        "import curvesmith as cs",
        "",
        _call(f"{name} = cs.{function}", keywords, *leading),
        f"print({summary})",
        _call(f"{name}.plot", asked | _settings(job.look), '"fit.png"'),
    ]
    return "\n".join(lines)


def _as_typed(value: Any) -> Any:
    """Values to predict at come as named columns. For one, Python's users would write a list."""
    is_one_column = isinstance(value, dict) and [*map(type, value.values())] == [list]
    return next(iter(value.values())) if is_one_column else value


def _call(function: str, keywords: Mapping[str, Any], *leading: str) -> str:
    parts = [*leading, *(f"{name}={_literal(value)}" for name, value in keywords.items())]
    line = f"{function}({', '.join(parts)})"
    if len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"{function}(", *(f"    {part}," for part in parts), ")"])


def _literal(value: Any) -> str:
    match value:
        case str():
            return json.dumps(value, ensure_ascii=False) if value.isprintable() else ascii(value)
        case float():
            text = repr(value).removesuffix(".0")
            return f'float("{text}")' if text.lstrip("-").isalpha() else text
        case list() | tuple():
            return f"[{', '.join(map(_literal, value))}]"
        case dict():
            return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
        case _ if is_dataclass(value):
            settings = (f"{name}={_literal(each)}" for name, each in _settings(value).items())
            return f"cs.{type(value).__name__}({', '.join(settings)})"
    return repr(value)
