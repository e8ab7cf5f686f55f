"""Assembles the FastAPI app: middleware, routes, errors, the page and the docs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.middleware import Middleware
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from idrl.inference.pipeline import Pipeline
from idrl.inference.sentences import load_lookup
from idrl.io.feedback import FeedbackStore

from . import bins, feedback, kserve, roboflow, routes
from .access import Guard, Keys, digest
from .failures import answer_failures
from .openapi import add_documents
from .pacing import Pacing
from .records import Records
from .service import Service
from .settings import Settings

_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def create_app(pipeline: Pipeline, settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    service, keys = Service(pipeline, settings), Keys(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        await service.stop()

    middleware = [
        Middleware(Pacing, settings.deadline),
        Middleware(Records, service.metrics),
        Middleware(Guard, settings, keys),
    ]
    if settings.allow_origin:
        shown = ["Retry-After", "X-Request-ID", kserve.HEADER_LENGTH]
        cors = Middleware(
            CORSMiddleware,
            allow_origins=settings.allow_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=shown,
        )
        middleware.insert(1, cors)  # outside `Records`, so that a page can read a 500 too
    app = FastAPIOffline(
        title="idrl",
        summary="Finds each piece of waste in a photo, outlines it and names its material.",
        version=version("idrl"),
        lifespan=lifespan,
        middleware=middleware,
        redirect_slashes=False,  # a redirect would drop the key, and mistake a proxy's scheme
        redoc_url=None,
        telemetry={"tracing": False},  # a span would hold the query string, and so a key
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service, app.state.keys = service, keys
    app.state.lookup = app.state.feedback = None
    if pipeline.scheme and pipeline.scheme.items:
        app.state.lookup = load_lookup(pipeline.scheme)
        app.state.lookup.warm_up()
    answer_failures(app)
    described_key = [Depends(HTTPBearer(auto_error=False))] if settings.keys else []
    for router in routes.router, bins.router, kserve.router, roboflow.router:
        app.include_router(router, dependencies=described_key)
    app.include_router(routes.probes)
    app.include_router(kserve.probes)
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return _page("index.html")

    if settings.feedback:
        app.state.feedback = FeedbackStore(settings.feedback, settings.feedback_limit)
        app.state.feedback.create()
        app.state.review_digest = digest(settings.review_key)
        app.include_router(feedback.router)

        @app.get("/review", include_in_schema=False)
        async def review() -> FileResponse:
            return _page("review.html")

    add_documents(app)
    return app


def _page(name: str) -> FileResponse:
    return FileResponse(_PAGE / name, headers={"Content-Security-Policy": _PAGE_POLICY})
