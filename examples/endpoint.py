"""A stand-in for your service, or for Slack: python3 examples/endpoint.py [PORT]

Listens on 127.0.0.1, by default at port 8000. Prints each POST that it gets, and answers 204.
"""

import contextlib
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # One write, so that requests that arrive together do not share a line.
        print(f"POST {self.path} {body.decode(errors='replace')}\n", end="", flush=True)
        self.send_response(204)
        self.end_headers()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Logs nothing, since do_POST has printed the request."""


def main() -> None:
    port = sys.argv[1] if len(sys.argv) > 1 else "8000"
    try:
        server = ThreadingHTTPServer(("127.0.0.1", int(port)), Endpoint)
    except (OSError, OverflowError, ValueError) as error:
        sys.exit(f"Cannot listen at port {port}: {error}. Give a free port's number as the argument.")
    print(f"Listening at http://127.0.0.1:{server.server_port}/", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
