"""The server's process: listen, log, run background jobs, and stop without losing a review."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from types import FrameType
from typing import Any, Final, TypeAlias

import msgspec
import uvicorn
from msgspec import Struct

from podplace.results import PodplaceError
from podplace.server.app import App
from podplace.server.connections import LimitedProtocol
from podplace.server.dispatcher import Dispatcher
from podplace.server.policy_cache import PolicyCache
from podplace.server.tls import ServingCertificate

Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

# Longer than the API server's 90 s, so that it never sends a review down a closing connection.
_IDLE_SECONDS: Final = 120
_LAST_REVIEW_SECONDS: Final = 10
_NOT_FIELDS: Final = {*vars(logging.makeLogRecord({})), "message", "color_message"}

_log = logging.getLogger(__name__)


class Listener(Struct, frozen=True):
    """An empty `host` is every address. After a signal it serves on for `drain_seconds`."""

    host: str
    port: int
    drain_seconds: int


class _Server(uvicorn.Server):
    def __init__(self, app: App, certificate: ServingCertificate, drain_seconds: int) -> None:
        self._app = app
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=LimitedProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            ssl_context_factory=lambda *_: certificate.listening_context,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_lame_duck=drain_seconds,
            timeout_graceful_shutdown=_LAST_REVIEW_SECONDS,
        )
        super().__init__(config)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second signal ends the wait. Unlike uvicorn's own, this lets the process exit 0."""
        self.force_exit = self.should_exit
        self.should_exit = self._app.is_draining = True


def run(
    cache: PolicyCache,
    certificate: ServingCertificate,
    dispatcher: Dispatcher,
    listener: Listener,
    jobs: Sequence[Job] = (),
) -> None:
    """Serve until SIGTERM or SIGINT. A job that raises stops the server, and its error is raised.

    The jobs run until the last review is answered, and are then cancelled.
    """
    server = _Server(App(cache, certificate, dispatcher), certificate, listener.drain_seconds)
    with (
        _listen(listener) as sock,
        asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner,
    ):
        _log.info("listening", extra={"host": listener.host, "port": sock.getsockname()[1]})
        try:
            runner.run(_serve(server, sock, jobs))
        finally:
            dispatcher.stop()
    _log.info("stopped")


async def _serve(server: _Server, sock: socket.socket, jobs: Sequence[Job]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job()) for job in jobs]
            await server.serve([sock])
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def _listen(listener: Listener) -> socket.socket:
    both = not listener.host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in listener.host else socket.AF_INET
    try:
        address = (listener.host, listener.port)
        return socket.create_server(address, family=family, dualstack_ipv6=both)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise PodplaceError(f"cannot listen on {listener.host}:{listener.port}: {reason}") from None


class _JsonFormatter(logging.Formatter):
    """Writes one JSON object a line. What is passed as `extra` becomes its fields."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _NOT_FIELDS},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(entry, enc_hook=str).decode()


def start_logging(level: str) -> None:
    """Libraries log only warnings, since their debug lines hold whole objects."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("podplace").setLevel(level.upper())
