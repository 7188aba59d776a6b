"""The review server, on loopback only."""

import secrets
import socket
from contextlib import closing, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from eyeground.batch.export import export_folder
from eyeground.batch.folder import bring_to_format
from eyeground.batch.own_files import OwnFiles, sole_writer
from eyeground.core.errors import Stopped, WrongCall
from eyeground.review.guard import Guard
from eyeground.review.routes import routes
from eyeground.store.store import Store


class ReviewServer:
    """It listens from the moment that it is made, so the address can be opened at once."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        self.folder = folder
        bring_to_format(folder)
        self._revisions_at_start = self._revisions()
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise WrongCall(f"port {port} can't be used; leave out --port to take a free one") from error
        # Accepted connections inherit this. Without it, each answer waits 40 ms for its last packet.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token, port = secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}/{token}/"
        self._app = Guard(Starlette(routes=[Mount(f"/{token}", routes=routes(folder))]), token, port)

    def serve(self) -> None:
        """Until Ctrl-C. The tables are then brought up to date with what graders did."""
        config = uvicorn.Config(
            self._app,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])
        if self._revisions() != self._revisions_at_start:
            with sole_writer(self.folder), closing(Store(self.folder)) as store:
                export_folder(store, own := OwnFiles(store))
            if own.held:
                raise Stopped("; ".join(own.complaints()))

    def _revisions(self) -> int:
        with closing(Store(self.folder)) as store:
            return store.grading.count()
