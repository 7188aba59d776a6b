"""What the page may ask for. Cases are named by number, so no request ever names a file."""

import json
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from eyeground.batch.export import export_tables
from eyeground.batch.own_files import OwnFiles, sole_writer
from eyeground.batch.store import Store
from eyeground.core.columns import COLUMNS
from eyeground.core.errors import EyegroundError, WrongCall
from eyeground.core.layout import RESULTS_FILE, REVIEWED_FOLDER
from eyeground.imaging.overlay import HEAT, VESSEL_COLOURS
from eyeground.imaging.preview import encode_jpeg
from eyeground.measure.vessel_graph import Kind
from eyeground.report.masks import palette_png
from eyeground.report.page import render_person
from eyeground.report.people import visits
from eyeground.review.cases import describe_case
from eyeground.review.dataset import export_reviewed
from eyeground.review.edits import Conflict, apply_action
from eyeground.review.originals import OriginalMissing, original_pixels
from eyeground.review.worklist import cases_of_person, worklist_page

Handler = Callable[[Store, Request], Response]
LAYERS = {
    "arteries": (Kind.ARTERY, Kind.CROSSING, Kind.UNDECIDED),
    "veins": (Kind.VEIN, Kind.CROSSING, Kind.UNDECIDED),
}
STATUS_CODES = {Conflict: 409, OriginalMissing: 404}


def routes(folder: Path) -> list[BaseRoute]:
    def route(path: str, handler: Handler, method: str = "GET") -> Route:
        return Route(path, _endpoint(folder, handler), methods=[method])

    return [
        route("/api/run", _run),
        route("/api/cases", lambda store, request: JSONResponse(worklist_page(store, request.query_params))),
        route("/api/cases/{case:int}", _case),
        route("/api/cases/{case:int}", _act, "POST"),
        route("/api/cases/{case:int}/thumbnail", _thumbnail),
        route("/api/cases/{case:int}/overlay", _overlay),
        route("/api/cases/{case:int}/original/{slice:int}", _original),
        route("/api/cases/{case:int}/heat/{slice:int}", _heat),
        route("/api/cases/{case:int}/vessels/{layer}", _vessel_layer),
        route("/api/cases/{case:int}/person", _person),
        route("/api/export", _export, "POST"),
        route(
            "/api/table", lambda store, _: FileResponse(store.folder / RESULTS_FILE, filename=RESULTS_FILE)
        ),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]


def _endpoint(folder: Path, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    def respond(request: Request) -> Response:
        try:
            with closing(Store(folder)) as store:
                case = request.path_params.get("case")
                if case is not None and not (case < 2**63 and store.ids("id = ?", "id", case)):
                    return PlainTextResponse("This case is not among the results any more.", 404)
                return handler(store, request)
        except EyegroundError as error:
            return PlainTextResponse(str(error).encode(errors="replace"), STATUS_CODES.get(type(error), 400))
        except sqlite3.OperationalError as error:
            return PlainTextResponse(f"Nothing was saved: {error}.", 503)

    async def endpoint(request: Request) -> Response:
        request.state.body = await request.body()
        return await run_in_threadpool(respond, request)

    return endpoint


def _run(store: Store, request: Request) -> Response:
    columns = {
        name: {
            "definition": column.definition,
            "unit": column.unit,
            "source": column.source,
            "numeric": column.numeric,
        }
        for name, column in COLUMNS.items()
    }
    return JSONResponse({"columns": columns, "cohort": store.fact("cohort") or {}})


def _case(store: Store, request: Request) -> Response:
    case = request.path_params["case"]
    return JSONResponse(describe_case(store, case, store.result(case, measure=False)))


def _act(store: Store, request: Request) -> Response:
    try:
        action: dict[str, Any] = dict(json.loads(request.state.body))
    except (ValueError, TypeError, RecursionError) as error:
        raise WrongCall("That is not an action.") from error
    apply_action(store, request.path_params["case"], action)
    return _case(store, request)


def _thumbnail(store: Store, request: Request) -> Response:
    previews = store.result(request.path_params["case"], corrected=False).previews
    return Response(previews[0].jpeg, media_type="image/jpeg") if previews else Response(status_code=204)


def _overlay(store: Store, request: Request) -> Response:
    pixels = store.result(request.path_params["case"], measure=False).overlay(zoom=2)
    return (
        Response(status_code=204)
        if pixels is None
        else Response(encode_jpeg(pixels), media_type="image/jpeg")
    )


def _original(store: Store, request: Request) -> Response:
    case = request.path_params["case"]
    pixels = original_pixels(
        store.origin(case), store.result(case, corrected=False), request.path_params["slice"]
    )
    return Response(encode_jpeg(pixels, 95), media_type="image/jpeg")


def _heat(store: Store, request: Request) -> Response:
    result = store.result(request.path_params["case"], corrected=False)
    maps = result.oct.heat if result.oct else [result.glaucoma.heat] if result.glaucoma else []
    if request.path_params["slice"] >= len(maps):
        return Response(status_code=404)
    heat = maps[request.path_params["slice"]]
    return Response(
        palette_png(heat, np.tile(HEAT.astype(np.uint8), 256), bytes(range(256))), media_type="image/png"
    )


def _vessel_layer(store: Store, request: Request) -> Response:
    vessels, kinds = (
        store.result(request.path_params["case"], measure=False).vessels,
        LAYERS.get(request.path_params["layer"]),
    )
    if not vessels or not kinds:
        return Response(status_code=404)
    opacities = bytes(255 * (value in kinds) for value in range(len(VESSEL_COLOURS)))
    return Response(palette_png(vessels.labels, VESSEL_COLOURS, opacities), media_type="image/png")


def _person(store: Store, request: Request) -> Response:
    results = [store.result(case) for case in cases_of_person(store, request.path_params["case"])]
    return HTMLResponse(
        render_person(results, visits(result.row for result in results) if results[0].patient else ())
    )


def _export(store: Store, request: Request) -> Response:
    own = OwnFiles(store)
    with sole_writer(store.folder):
        export_tables(store, own)
        count, left_out = export_reviewed(store, own)
    lines = [
        f"{RESULTS_FILE} and the report now hold all corrections.",
        f"Signed-off cases in the folder {REVIEWED_FOLDER}, ready for training: {count}.",
    ]
    lines += [f"Left out: {reason}" for reason in left_out] + [
        f"A file that was edited by hand is now {name}." for name in own.set_aside
    ]
    return JSONResponse(lines)
