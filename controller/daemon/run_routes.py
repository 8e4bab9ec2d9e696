"""The routes that list and hand out the stored runs."""

import asyncio
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse, HTMLResponse, Response

from controller.acquisition.child import Child
from controller.daemon.watch import Watch
from controller.files.outputs import home
from controller.records.listing import RunSummary, State, list_runs, summarise_run
from firmware_bridge.errors import InputError

MAX_LISTED = 1000
# A report runs no script and fetches nothing, whatever its run file holds.
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_Part = Annotated[str | None, Query(max_length=200)]


def run_routes(watch: Watch) -> APIRouter:
    routes = APIRouter()
    listing, reporting = asyncio.Lock(), asyncio.Lock()  # one at a time, which leaves a core to the loop

    @routes.get("/runs")
    async def runs(
        sample: _Part = None,
        method: _Part = None,
        state: State | None = None,
        limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = 100,
    ) -> list[RunSummary]:
        """The stored runs, newest first."""
        async with listing:
            return await asyncio.to_thread(list_runs, sample=sample, method=method, state=state, limit=limit)

    @routes.get("/runs/{name}", response_class=FileResponse, responses={200: {"content": {"application/x-hdf5": {}}}})
    def download(name: str) -> Response:
        """A run file."""
        path = _run_file(name)
        if watch.snapshot().status.state == "measuring" and summarise_run(path).state == "unfinished":
            raise HTTPException(409, "this run may still be growing; ask again when the measurement has ended")
        return FileResponse(path, media_type="application/x-hdf5", filename=path.name)

    @routes.get("/runs/{name}/report", response_class=HTMLResponse)
    async def report(name: str) -> Response:
        """A run's report."""
        path = await asyncio.to_thread(_run_file, name)
        if reporting.locked():
            raise HTTPException(429, "another report is being drawn; try again in a few seconds")
        async with reporting:
            html = await asyncio.to_thread(_report_aside, path)
        return HTMLResponse(html, headers={"Content-Security-Policy": _REPORT_POLICY})

    return routes


def _run_file(name: str) -> Path:
    """Found among the folder's entries, so that no path is ever made from a request."""
    for path in (home() / "runs").glob("*"):
        if path.stem == name and path.suffix.lower() in (".h5", ".hdf5") and path.is_file() and not path.is_symlink():
            return path
    raise HTTPException(404, "no such run; /runs lists them")


def _report_aside(path: Path) -> str:
    """From another process, as drawing a long run would hold up a stop."""
    with closing(Child(_report, path)) as child:
        try:
            answer = child.connection.recv()
        except (EOFError, OSError):
            answer = InputError(f"{path.name}: no report could be drawn; look for the cause in the daemon's log")
    if isinstance(answer, InputError):
        raise answer
    return answer


def _report(daemon: Connection, path: Path) -> None:
    from controller.records.report import report_html  # matplotlib stays out of the daemon

    with suppress(ConnectionError):
        try:
            daemon.send(report_html(path))
        except InputError as error:
            daemon.send(error)
