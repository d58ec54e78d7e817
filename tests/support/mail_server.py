"""An SMTP server for tests, on aiosmtpd. It prints a line of JSON for each message, as Python's own parser reads it.

How an address starts decides what happens to it: see REFUSALS and Handler.handle_DATA.
"""

import argparse
import asyncio
import email
import email.header
import email.policy
import email.utils
import json
import logging
import ssl
import warnings
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult  # type: ignore[import]

SIZE_LIMIT = 500_000
LATE_SECONDS = 0.9
REFUSALS = {
    "gone": "550-5.1.1 No such\r\n550 5.1.1 user here",
    "full": "452 4.2.2 Mailbox is full",
    "abroad": "554 5.7.1 Relay access denied",
}


def mailboxes(message: Any, header: str) -> list[str]:
    """The modern parser puts a space between two encoded words of a name, against RFC 2047, so this uses the older."""
    pairs = email.utils.getaddresses(["".join(value.splitlines()) for value in message.get_all(header, [])])
    return [f"{email.header.make_header(email.header.decode_header(name))}|{address}" for name, address in pairs]


def parsed(data: bytes) -> dict[str, Any]:
    message: Any = email.message_from_bytes(data, policy=email.policy.default)
    defects = message.defects + [defect for value in message.values() for defect in value.defects]
    return {
        "headers": message.keys(),
        "subject": str(message["Subject"]),
        "id": str(message["Message-ID"]).strip(),
        "unix_seconds": int(message["Date"].datetime.timestamp()),
        "text": message.get_content().replace("\r\n", "\n"),
        "defects": [repr(defect) for defect in defects],
        "longest_line": max(len(line) for line in data.split(b"\r\n")),
        **{key: mailboxes(email.message_from_bytes(data), key) for key in ("from", "to", "cc", "reply-to")},
    }


class Handler:
    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.waiting = 0
        self.three_wait = asyncio.Event()

    async def handle_MAIL(self, _server: Any, _session: Any, envelope: Any, address: str, _options: Any) -> str:
        if address.startswith("banned"):
            return "553 5.7.1 Not your address"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, _server: Any, _session: Any, envelope: Any, address: str, _options: Any) -> str:
        if address.startswith("grey") and address not in self.seen:
            self.seen.add(address)
            return "451 4.7.1 Come back later"
        for start, reply in REFUSALS.items():
            if address.startswith(start):
                return reply
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        first = envelope.rcpt_tos[0]
        if first.startswith("together"):
            self.waiting += 1
            if self.waiting == 3:
                self.three_wait.set()
            await self.three_wait.wait()
        facts = {
            "sender": envelope.mail_from,
            "recipients": envelope.rcpt_tos,
            "has_tls": server.transport.get_extra_info("ssl_object") is not None,
            "has_login": bool(session.authenticated),
            "client_port": session.peer[1],
        }
        print(json.dumps(facts | parsed(envelope.original_content)), flush=True)
        if first.startswith("hang"):
            await asyncio.Event().wait()
        if first.startswith("late") and first not in self.seen:
            self.seen.add(first)
            await asyncio.sleep(LATE_SECONDS)
        if first.startswith("last"):
            server._smtp_methods["MAIL"] = lambda _argument: server.push("421 4.7.0 Too many")
        return "250 2.0.0 Queued"


async def serve(options: argparse.Namespace) -> None:
    context = None
    if options.tls != "none":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.cert, options.key)

    def authenticate(_server: Any, _session: Any, _envelope: Any, _mechanism: str, given: Any) -> Any:
        if f"{given.login.decode()}:{given.password.decode()}" == options.login:
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 5.7.8 {given.password.decode()} is wrong")

    def connection() -> Any:
        return SMTP(
            handler,
            hostname="mail.test",
            data_size_limit=SIZE_LIMIT,
            tls_context=context if options.tls == "starttls" else None,
            auth_required=bool(options.login),
            auth_require_tls=options.tls != "smtps",
            authenticator=authenticate,
        )

    handler = Handler()
    from_start = context if options.tls == "smtps" else None
    server = await asyncio.get_running_loop().create_server(connection, "127.0.0.1", options.port, ssl=from_start)
    print("{}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for option in ("--port", "--tls", "--cert", "--key", "--login"):
        parser.add_argument(option)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    asyncio.run(serve(parser.parse_args()))
