"""The one family of errors that a user can cause."""

from enum import StrEnum
from http import HTTPStatus


class ErrorCode(StrEnum):
    """A stable name for a cause, with the HTTP status that reports it."""

    status: HTTPStatus

    def __new__(cls, value: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> ErrorCode:
        code = str.__new__(cls, value)
        code._value_ = value
        code.status = status
        return code

    BAD_REQUEST = "bad_request", HTTPStatus.BAD_REQUEST
    BAD_OPTION = "bad_option", HTTPStatus.UNPROCESSABLE_CONTENT
    BAD_DATA = "bad_data", HTTPStatus.UNPROCESSABLE_CONTENT
    NOT_FOUND = "not_found", HTTPStatus.NOT_FOUND
    UNREADABLE = "unreadable", HTTPStatus.FORBIDDEN
    EMPTY_FILE = "empty_file", HTTPStatus.BAD_REQUEST
    NOT_A_PHOTO = "not_a_photo", HTTPStatus.UNSUPPORTED_MEDIA_TYPE
    DAMAGED_PHOTO = "damaged_photo", HTTPStatus.UNPROCESSABLE_CONTENT
    TOO_LARGE = "too_large", HTTPStatus.CONTENT_TOO_LARGE
    BAD_MODEL = "bad_model", HTTPStatus.INTERNAL_SERVER_ERROR
    RUN_CONFLICT = "run_conflict", HTTPStatus.CONFLICT
    UNAVAILABLE = "unavailable", HTTPStatus.SERVICE_UNAVAILABLE
    UNAUTHORIZED = "unauthorized", HTTPStatus.UNAUTHORIZED
    FORBIDDEN = "forbidden", HTTPStatus.FORBIDDEN
    SLOW_UPLOAD = "slow_upload", HTTPStatus.REQUEST_TIMEOUT
    STORE_FULL = "store_full", HTTPStatus.INSUFFICIENT_STORAGE
    RATE_LIMITED = "rate_limited", HTTPStatus.TOO_MANY_REQUESTS
    OVERLOADED = "overloaded", HTTPStatus.SERVICE_UNAVAILABLE
    TIMED_OUT = "timed_out", HTTPStatus.GATEWAY_TIMEOUT
    INTERNAL = "internal", HTTPStatus.INTERNAL_SERVER_ERROR


class IdrlError(Exception):
    """Names what failed, why, and the way out."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def to_dict(self, source: str | None = None) -> dict[str, object]:
        return {"source": source, "error": {"code": self.code.value, "message": self.message}}
