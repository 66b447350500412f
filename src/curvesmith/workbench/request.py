"""From what the page sends to the arguments of the `fit` command, and the job that they mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from curvesmith.api.prepare import prepare
from curvesmith.errors import InputError
from curvesmith.formula.parse import quoted
from curvesmith.io import ReadOptions, Table
from curvesmith.models.catalogue import traits_of
from curvesmith.workbench.command import Command, Job
from curvesmith.workbench.documents import Document, Documents
from curvesmith.workbench.form import BY_PARAMETER, SECTIONS, SOLVER_OF

COLUMN_FLAGS = (*SECTIONS["Columns"], *SECTIONS["Rows"], *SECTIONS["Reading the file"])
MALFORMED = "This is no request that the page makes. Reload the page."
_WORD = re.compile(r"`(?:[^`]|``)+`|[^\W\d]\w*(?![\w(])")


@dataclass(frozen=True)
class Request:
    command: Command
    documents: Documents
    document: Document
    model: str
    options: Mapping[str, Sequence[str]]  # a switch that is on has one value, which is not read

    @classmethod
    def sent(cls, command: Command, documents: Documents, state: Any) -> "Request":
        known = [option.flag for option in command.options]
        match state:
            case {"data": str(key), "model": str(model), "options": dict(given)} if all(
                flag in known and isinstance(texts, list) and all(type(t) is str for t in texts)
                for flag, texts in given.items()
            ):
                solver = "".join(given.get("--solver", ()))
                flags = (flag for flag in known if SOLVER_OF.get(flag, solver) == solver)
                options = {flag: given[flag] for flag in flags if given.get(flag)}
                return cls(command, documents, documents[key], model.strip(), options)
        raise InputError(MALFORMED)

    @property
    def arguments(self) -> list[str]:
        """Those that follow `curvesmith fit`."""
        switches = {option.flag for option in self.command.options if not option.metavar}
        named = [
            word
            for flag, texts in self.options.items()
            for text in texts
            for word in ([flag] if flag in switches else [flag, text])
        ]
        plain = [self.document.name, *filter(None, [self.model])]
        looks_like_option = any(word.startswith("-") for word in plain)
        return [*named, "--", *plain] if looks_like_option else [*plain, *named]

    @cached_property
    def job(self) -> Job:
        """With the table in place of the file's name, which is only for the user to read."""
        job = self._understood
        table = self.documents.table(self.document, job.spec, job.by)
        return job._replace(spec=job.spec._replace(data=table))

    @cached_property
    def _understood(self) -> Job:
        return self.command.understand(self.arguments)

    @property
    def table(self) -> Table:
        """As the reading options alone give it, whatever is wrong with the others."""
        return self.only(SECTIONS["Reading the file"]).job.spec.data  # type: ignore[no-any-return]

    @property
    def read(self) -> ReadOptions:
        return self.only(SECTIONS["Reading the file"])._understood.spec.read or ReadOptions()

    @property
    def excluded(self) -> Sequence[int]:
        return self.only(["--exclude"])._understood.spec.exclude or ()

    def only(self, flags: Sequence[str]) -> "Request":
        options = {flag: texts for flag, texts in self.options.items() if flag in flags}
        return replace(self, model="", options=options)

    def without(self, *flags: str) -> "Request":
        return replace(self, options={k: v for k, v in self.options.items() if k not in flags})

    def with_formulas_columns(self) -> "Request":
        """A formula that names columns chooses them. Otherwise they would become parameters."""
        if traits_of(self.model.lower()).formula or not self.model:
            return self
        if "~" in self.model:
            return self.without("-x", "-y")
        *left, right = re.split(r"(?<![<>=!])=(?!=)", self.model.rpartition(";")[2], maxsplit=1)
        names = self.table.names
        responses = set(_columns_in("".join(left), names))
        right += f" {self.model.rpartition(';')[0]}"
        chosen = {*self.options.get("-x", ()), *(responses or self.options.get("-y", ()))}
        others = set(_columns_in(right, names)) - chosen
        uses_x = "x" in _WORD.findall(right) and "x" not in names
        new_y = responses - {*self.options.get("-y", ())} and "y" not in responses
        return self.without(*["-x"] * bool(others and not uses_x), *["-y"] * bool(new_y))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The model's, which are known even where it cannot be fitted."""
        job = self.without(*BY_PARAMETER).job
        spec, loss = job.spec.settled()
        prepared = prepare(spec, loss, reserved=job.by)
        return spec.plan(loss, prepared.weighting, prepared.schema).model.parameters

    def with_own_parameters(self) -> "Request":
        """What was set for another model's parameters waits until that model is back."""
        if self.options.keys().isdisjoint(BY_PARAMETER):
            return self
        names, options = set(self.parameters), dict(self.options)
        for flag in BY_PARAMETER:
            options[flag] = [text for text in options.get(flag, ()) if _name_in(text) in names]
            names -= set(map(_name_in, options[flag])) if flag == "--fix" else set()
        return replace(self, options={flag: texts for flag, texts in options.items() if texts})


def _name_in(setting: str) -> str:
    return setting.rpartition("=")[0]


def _columns_in(formula: str, names: Sequence[str]) -> Iterator[str]:
    words = set(_WORD.findall(formula))
    return (name for name in names if not words.isdisjoint((quoted(name), f"`{name}`")))
