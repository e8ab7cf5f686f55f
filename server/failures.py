"""Gives every failed request the same JSON shape."""

from http import HTTPStatus
from typing import Any, TypedDict

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from idrl.core.errors import ErrorCode, IdrlError

_HUNG_UP = 499
"""nginx's status for a client that left. It is logged, and nobody receives it."""


class Cause(TypedDict):
    code: ErrorCode
    message: str


class Failure(TypedDict):
    source: str | None
    error: Cause


class OpenInferenceFailure(TypedDict):
    error: str


class RateLimited(IdrlError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(ErrorCode.RATE_LIMITED, message)
        self.retry_after = retry_after


def failures(shape: type) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: the failures of a route."""
    return {"4XX": {"model": shape}, "5XX": {"model": shape}}


def failure_response(request: Request, error: IdrlError) -> Response:
    request.state.error = error.code
    headers = {}
    if isinstance(error, RateLimited):
        headers["Retry-After"] = str(error.retry_after)
    elif error.code.status == HTTPStatus.SERVICE_UNAVAILABLE:
        headers["Retry-After"] = "1"
    elif error.code.status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    content = error.to_dict(getattr(request.state, "source", None))
    if f"{request.scope['path']}/".startswith("/v2/"):  # Open Inference prescribes its own shape
        content = {"error": f"{error.code}: {error.message}"}
    elif "Roboflow" in getattr(request.scope.get("route"), "tags", ()):
        content |= {"message": error.message}  # which is all that its SDK shows
    return JSONResponse(content, error.code.status, headers)


def answer_failures(app: FastAPI) -> None:
    @app.exception_handler(IdrlError)
    async def ours(request: Request, error: IdrlError) -> Response:
        return failure_response(request, error)

    @app.exception_handler(RequestValidationError)
    async def bad_option(request: Request, error: RequestValidationError) -> Response:
        message = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return failure_response(request, IdrlError(ErrorCode.BAD_OPTION, message))

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=_HUNG_UP)

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        missing = error.status_code == HTTPStatus.NOT_FOUND
        cause = IdrlError(ErrorCode.NOT_FOUND if missing else ErrorCode.BAD_REQUEST, error.detail)
        response = failure_response(request, cause)
        response.status_code = error.status_code
        response.headers.update(error.headers or {})
        return response
