"""Assembles the FastAPI app: routes, errors, the page and the docs."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from idrl.inference.pipeline import Pipeline

from .failures import answer_failures
from .routes import Service, router

_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
_WORKERS = 2
"""One photo is decoded while another is in the networks. More would only hold more pixels."""


def create_app(pipeline: Pipeline) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with ThreadPoolExecutor(_WORKERS, "idrl") as workers:
            warm = asyncio.get_running_loop().run_in_executor(workers, pipeline.warm_up)
            app.state.service = Service(pipeline, workers, warm)
            yield

    app = FastAPIOffline(
        title="idrl",
        summary="Finds each piece of waste in a photo, outlines it and names its material.",
        version=version("idrl"),
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    answer_failures(app)
    app.include_router(router)
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    return app
