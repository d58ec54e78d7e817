"""Serves ClickHouse's HTTP interface from chDB, which is ClickHouse's engine without its network code.

It passes each query, its settings and its data on unchanged. Only HTTP, TLS and the check of the password are its own.
It prints a line once it listens.

A POST to /withhold?status=N has the next request that matches its body, a regular expression, answered with an error under
that status. A POST to /deliver then runs that request, as if it had been delayed.
"""

import argparse
import base64
import importlib
import re
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# The parameters of the HTTP interface that are no settings. Every reply is whole, as wait_end_of_query asks.
NOT_SETTINGS = {"query", "query_id", "database", "default_format", "session_id", "wait_end_of_query"}
INSERT_WITH_DATA = re.compile(rb"\s*(INSERT\s.*?)\sFORMAT\s+(\w+) *\n", re.IGNORECASE)
WRONG_LOGIN = "Code: 516. DB::Exception: Authentication failed: password is incorrect. (AUTHENTICATION_FAILED)"
WITHHELD = "Code: 209. DB::Exception: The request was withheld. (SOCKET_TIMEOUT)"


def quoted(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def execute(session: Any, parameters: dict[str, str], body: bytes) -> bytes:
    settings = [f"{name} = " + quoted(value, "'") for name, value in parameters.items() if name not in NOT_SETTINGS]
    if settings:
        session.query("SET " + ", ".join(settings))
    if "database" in parameters:
        session.query("USE " + quoted(parameters["database"], "`"))
    query = parameters["query"].encode() + b"\n" if "query" in parameters else b""
    if insert := INSERT_WITH_DATA.match(query or body):
        stream = session.send_insert(insert[1].decode(), insert[2].decode())
        session.insert_append(stream, body if query else body[insert.end() :])
        session.insert_done(stream)
        return b""
    return bytes(session.query((query + body).decode(), parameters.get("default_format", "TabSeparated")).bytes())


def make_handler(engine: Any, data: str, login: str) -> type[BaseHTTPRequestHandler]:
    traps: list[tuple[bytes, int]] = []
    withheld: list[tuple[dict[str, str], bytes]] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def read_exactly(self, length: int) -> bytes:
            part = self.rfile.read(length)
            if len(part) < length:
                raise ConnectionError("the client has gone")
            return part

        def read_body(self) -> bytes:
            if self.headers.get("Transfer-Encoding") != "chunked":
                return self.read_exactly(int(self.headers.get("Content-Length", "0")))
            chunks: list[bytes] = []
            while not chunks or chunks[-1]:
                chunks.append(self.read_exactly(int(self.rfile.readline(), 16) + 2)[:-2])
            return b"".join(chunks)

        def do_POST(self) -> None:
            body = self.read_body()
            if login and self.headers.get("Authorization") != "Basic " + base64.b64encode(login.encode()).decode():
                self.reply(403, WRONG_LOGIN.encode())
                return
            url = urlsplit(self.path)
            parameters = dict(parse_qsl(url.query))
            if url.path == "/withhold":
                traps.append((body, int(parameters["status"])))
                self.reply(200, b"")
            elif url.path == "/deliver":
                self.answer(*withheld.pop())
            elif traps and re.search(traps[-1][0], parameters.get("query", "").encode() or body):
                withheld.append((parameters, body))
                self.reply(traps.pop()[1], WITHHELD.encode())
            else:
                self.answer(parameters, body)

        def answer(self, parameters: dict[str, str], body: bytes) -> None:
            session = engine.connect(data)
            try:
                status, answer = 200, execute(session, parameters, body)
            except RuntimeError as error:
                status, answer = 500, str(error).encode()
            finally:
                session.close()
            self.reply(status, answer)

        def reply(self, status: int, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--data", required=True, help="the folder of the databases")
    parser.add_argument("--config", help="a configuration file of ClickHouse's")
    parser.add_argument("--login", default="", help="USER:PASSWORD, which each request must then have")
    parser.add_argument("--cert", help="serve HTTPS with this certificate")
    parser.add_argument("--key")
    arguments = parser.parse_args()

    engine = importlib.import_module("chdb._chdb")
    data = arguments.data + (f"?config-file={arguments.config}" if arguments.config else "")
    # The engine runs as long as any session is open.
    first_session = engine.connect(data)
    server = ThreadingHTTPServer(("127.0.0.1", arguments.port), make_handler(engine, data, arguments.login))
    if arguments.cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(arguments.cert, arguments.key)
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print("listening", flush=True)
    server.serve_forever()
    first_session.close()


if __name__ == "__main__":
    main()
