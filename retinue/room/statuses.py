"""The HTTP status of each refusal, in the room and in the API."""

STATUSES = {
    403: ("NOT_A_RESPONDER", "PERMISSION_DENIED"),
    409: (
        "REQUEST_SETTLED",
        "TICKET_ENDED",
        "STALE_REVISION",
        "STALE_DOCUMENT",
        "NO_EARLIER_VERSION",
        "ALREADY_CONFIGURED",
    ),
    404: (
        "TICKET_NOT_FOUND",
        "REQUEST_NOT_FOUND",
        "FILE_NOT_FOUND",
        "TEAM_NOT_FOUND",
        "TASK_NOT_FOUND",
        "MEMORY_NOT_FOUND",
    ),
    413: ("TEXT_TOO_LONG", "FILES_TOO_LARGE"),
}


def status_of(code: str) -> int:
    return next((status for status, codes in STATUSES.items() if code in codes), 400)
