"""What the page can ask for, apart from how it is asked: plain data in, and data or a file out."""

import json
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from curvesmith.api.columns import select
from curvesmith.api.spec import FitSpec
from curvesmith.errors import FitError, InputError
from curvesmith.io import ReadOptions, Table
from curvesmith.progress import advance
from curvesmith.report.equations.equation import STYLE_NAMES
from curvesmith.report.scenes.options import FORMATS
from curvesmith.workbench import answers, form
from curvesmith.workbench.command import Command
from curvesmith.workbench.documents import Documents
from curvesmith.workbench.examples import EXAMPLES, FOLDER
from curvesmith.workbench.outcome import ManyFits, OneFit, carry_out
from curvesmith.workbench.request import MALFORMED, Request
from curvesmith.workbench.sheet import NAMES, Edit

Value = TypeVar("Value")
PAGE_ROWS, PAGE_COLUMNS = 50, 40
MOST_LISTED_COLUMNS = 1000
# An edited table is written out plainly, so these no longer apply to it.
LAYOUT = ("delimiter", "header", "first-row", "last-row", "table", "transpose", "encoding", "sheet")
ENDINGS = {kind: f"-fit.{kind}" for kind in (*FORMATS, "json")}
ENDINGS |= {"report": "-report.html", "residuals": "-residuals.csv", "model": "-model.json"}


class Download(NamedTuple):
    path: Path  # alone in its folder, which the server removes once it is sent


class Service:
    def __init__(self, command: Command, folder: Path) -> None:
        self.command, self.folder, self.documents = command, folder, Documents(folder)
        self.latest: dict[str, Any] | None = None  # the state that a new tab starts from
        self._last: tuple[Any, Request, OneFit | ManyFits] | None = None
        for example in EXAMPLES:
            self.documents.add(example.file, str(FOLDER / example.file), "example", example.file)

    def begin_with(self, file: str, options: dict[str, list[str]]) -> None:
        """The file that the command was given, which is refused now if it cannot be read."""
        if file == "-":
            with self.documents.receiving("data.csv") as (copy, document):
                shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            document = self.documents.add(file, file, "given")
        self.latest = {"data": document.key, "model": "line", "options": options}
        _ = self._request(self.latest).table

    def warm_up(self) -> None:
        """Load the solvers and templates now, and not at the first keystroke."""
        example = EXAMPLES[0]
        request = self._request({"data": example.file, "model": example.model, "options": {}})
        answers.words(request, carry_out(request.job))

    def _request(self, state: Any) -> Request:
        return Request.sent(self.command, self.documents, state)

    def explained(self, error: Exception) -> str:
        """With a file called by its name, and not by where the workbench keeps it."""
        folders = rf"{re.escape(str(self.folder))}.[\w-]+.|{re.escape(str(FOLDER))}."
        return re.sub(folders, "", str(error))

    def start(self, _: Any) -> dict[str, Any]:
        return {
            "sections": form.sections(self.command.options),
            "models": form.catalogue(),
            "styles": {"text": "Text", **STYLE_NAMES},
            "examples": [example._asdict() for example in EXAMPLES],
            "reading": form.SECTIONS["Reading the file"],
            "state": self.latest,
        }

    def describe(self, state: Any) -> dict[str, Any]:
        """The data's name and columns, with an x and a y to begin with."""
        request = self._request(state)
        document = request.document
        reply = {"name": document.name, "origin": document.origin, "columns": [], "usual": {}}
        with suppress(InputError):  # the fit will say why
            table = request.table
            reply["columns"] = list(table.names[:MOST_LISTED_COLUMNS])
            reply["usual"] = _usual_columns(table)
        return reply

    @np.errstate(all="ignore")
    def picture(self, state: Any) -> dict[str, Any]:
        """The page draws this before it asks for the words, whose intervals take longer."""
        request, self.latest = self._request(state), state
        try:
            return answers.picture(*self._carried_out(state, request))
        except (InputError, FitError) as error:
            return answers.mistake(request, self.explained(error))

    @np.errstate(all="ignore")
    def words(self, state: Any) -> dict[str, Any]:
        return answers.words(*self._outcome(state))

    def _carried_out(self, state: Any, request: Request) -> tuple[Request, OneFit | ManyFits]:
        request = request.with_formulas_columns().with_own_parameters()
        outcome = carry_out(request.job)
        advance("Drawing", None)
        self._last = state, request, outcome
        return request, outcome

    def _outcome(self, state: Any) -> tuple[Request, OneFit | ManyFits]:
        if (last := self._last) and last[0] == state:
            return last[1:]
        return self._carried_out(state, self._request(state))

    @np.errstate(all="ignore")
    def compare(self, state: Any) -> dict[str, Any]:
        return answers.comparison(self._request(state))

    def cells(self, asked: Any) -> dict[str, Any]:
        request, first = self._request(_item(asked, "state", dict)), _item(asked, "first", int)
        sheet = self.documents.sheet(request.document, request.read)
        first = max(min(first, len(sheet.places) - 1), 0)
        rows = slice(first, first + PAGE_ROWS)
        return {
            "names": list(sheet.names[:PAGE_COLUMNS]),
            "columns": [each[rows].to_list() for each in sheet.columns[:PAGE_COLUMNS]],
            "places": sheet.places[rows].tolist(),
            "first": first,
            "pageRows": PAGE_ROWS,
            "height": len(sheet.places),
            "width": len(sheet.names),
            "isWhole": sheet.is_whole,
        }

    def blank(self, _: Any) -> dict[str, Any]:
        return {"data": self.documents.edited(None, ReadOptions(), ()).key}

    def edit(self, asked: Any) -> dict[str, Any]:
        """The state after some edits, with the same rows left out and the same columns chosen."""
        request = self._request(state := _item(asked, "state", dict))
        edits = list(map(_edit, _item(asked, "edits", list)))
        before = self.documents.sheet(request.document, request.read)
        document = self.documents.edited(request.document, request.read, edits)
        after = self.documents.sheet(document, request.read)
        renamed = dict(zip(before.names, after.names, strict=False))
        options = {k: v for k, v in state["options"].items() if k.lstrip("-") not in LAYOUT}
        roles = form.SECTIONS["Loss and weights"][1:]
        for option in self.command.options:
            if option.flag in options and (
                option.metavar.startswith("COL") or option.flag in roles
            ):
                options[option.flag] = [renamed.get(text, text) for text in options[option.flag]]
        left_out = [row for row in before.renumbered(request.excluded) if row in after.places]
        options["--exclude"] = [",".join(map(str, left_out))] * bool(left_out)
        return {"state": {**state, "data": document.key, "options": options}}

    @np.errstate(all="ignore")
    def download(self, asked: Any) -> Download:
        kind, document = _item(asked, "kind", str), self._request(asked.get("state")).document
        if kind not in (*ENDINGS, "data"):
            raise InputError(MALFORMED)
        stem = Path(document.name).stem.strip("*?") or "data"
        name = Path(document.name).name if kind == "data" else stem + ENDINGS[kind]
        path = Path(tempfile.mkdtemp(dir=self.folder)) / name
        if kind != "data":
            _export(kind, path, *self._outcome(asked["state"]))
        elif document.origin == "given":
            raise InputError(f"The data are already in {document.name}.")
        else:
            shutil.copyfile(self.documents.file(document), path)
        return Download(path)


def _item(asked: Any, name: str, kind: type[Value]) -> Value:
    if isinstance(asked, dict) and isinstance(value := asked.get(name), kind):
        return value
    raise InputError(MALFORMED)


def _edit(sent: Any) -> Edit:
    match sent:
        case [int(row), int(column), str(text)] if row >= NAMES and column >= 0:
            return Edit(row, column, text)
    raise InputError(MALFORMED)


def _export(kind: str, path: Path, request: Request, outcome: OneFit | ManyFits) -> None:
    job = request.job
    if kind in FORMATS:
        outcome.plot(path, job.look)
    elif kind == "report":
        outcome.report(path, job.look)
    elif not outcome.has_answer:
        raise InputError("A descent that diverged has no answer to save.")
    elif kind == "json":
        path.write_text(json.dumps(outcome.as_dict(), indent=2, allow_nan=False))
    elif kind == "residuals":
        with path.open("wb") as file:
            file.writelines(request.command.residual_rows(job.spec.data, outcome.result))
    elif isinstance(outcome, OneFit):
        outcome.result.save(path)
    else:
        raise InputError("Only a single fit can be saved as a model.")


def _usual_columns(table: Table) -> dict[str, list[str]]:
    """Those that the command would take or, where it would ask, the first that could do."""
    with suppress(InputError):
        chosen = select(FitSpec(data=table), (), False, ())
        return {"-x": [each.name for each in chosen.predictors], "-y": [chosen.response.name]}
    kinds = {name: table.kind(name) for name in table.names[:PAGE_COLUMNS]}
    ranked = sorted(kinds, key=lambda name: {"date": 0, "number": 1}.get(kinds[name], 2))
    numbers = [name for name in ranked[1:] if kinds[name] == "number"]
    return {"-x": ranked[:1], "-y": numbers[-1:] or ranked[1:][-1:]}
