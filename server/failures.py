"""Gives every failed request the same JSON shape."""

from http import HTTPStatus
from typing import TypedDict

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from idrl.core.errors import ErrorCode, IdrlError


class Cause(TypedDict):
    code: ErrorCode
    message: str


class Failure(TypedDict):
    source: str | None
    error: Cause


def answer_failures(app: FastAPI) -> None:
    @app.exception_handler(IdrlError)
    async def ours(request: Request, error: IdrlError) -> JSONResponse:
        source = getattr(request.state, "source", None)
        return JSONResponse(error.to_dict(source), error.code.status)

    @app.exception_handler(RequestValidationError)
    async def bad_option(request: Request, error: RequestValidationError) -> JSONResponse:
        message = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return await ours(request, IdrlError(ErrorCode.BAD_OPTION, message))

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> JSONResponse:
        return await ours(request, IdrlError(ErrorCode.BAD_REQUEST, "the upload was cut short"))

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> JSONResponse:
        missing = error.status_code == HTTPStatus.NOT_FOUND
        cause = IdrlError(ErrorCode.NOT_FOUND if missing else ErrorCode.BAD_REQUEST, error.detail)
        return JSONResponse(cause.to_dict(), error.status_code, error.headers)
