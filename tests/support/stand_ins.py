"""Servers on loopback that record who calls them, with certificates to match."""

import base64
import contextlib
import json
import select
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HANG_UP = object()
LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))


def encoded(pem):
    return base64.b64encode(pem.encode()).decode()


class Certificate:
    """An authority, unless it is given `names`. `pem` and `key` are text."""

    def __init__(self, name, issuer=None, names=None):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._subject = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer, now, day = issuer or self, datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer._subject,
            self._subject,
            self._key.public_key(),
            x509.random_serial_number(),
            now - day,
            now + day,
        ).add_extension(x509.BasicConstraints(names is None, None), critical=True)
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        pem = serialization.Encoding.PEM
        self.pem = builder.sign(issuer._key, hashes.SHA256()).public_bytes(pem).decode()
        self.key = self._key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ).decode()


ROOT = Certificate("root")
INTERMEDIATE = Certificate("intermediate", ROOT)
STRANGER = Certificate("stranger")
SERVING = Certificate("serving", INTERMEDIATE, [LOOPBACK, x509.DNSName("api.test")])
ALICE, BOB = (Certificate(name, ROOT, names=[]) for name in ("alice", "bob"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        peer = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
        call = {
            "method": self.command,
            "path": self.path.partition("?")[0],
            "body": self.rfile.read(int(self.headers.get("Content-Length", 0))).decode().strip(),
            "certificate": peer["subject"][0][0][1] if peer else None,
        }
        for name in map(str.lower, self.headers):
            if name.startswith(("authorization", "impersonate-")):
                call[name] = ", ".join(self.headers.get_all(name))
        self.server.calls.append(call)
        reply = self.server.replies.pop(0) if self.server.replies else self.server.respond(call)
        if reply is HANG_UP:
            self.close_connection = True
            return
        status, headers, body = reply
        content = json.dumps(body).encode()
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def do_CONNECT(self):
        """As a proxy, which leads only to its own `tunnel`, whatever it is asked for."""
        self.server.calls.append((self.path, self.headers.get("Proxy-Authorization")))
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(self.server.tunnel.server_address) as upstream:
            other = {self.connection: upstream, upstream: self.connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Gives its `replies` in turn, and then what `respond` says: (status, headers, body)."""

    def __init__(self, folder, certificate=SERVING, tunnel=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.replies, self.tunnel = [], [], tunnel
        self.respond = lambda call: (200, {}, {})
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            file = folder / f"serving-{self.server_port}.pem"
            file.write_text(certificate.pem + INTERMEDIATE.pem + certificate.key)
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=ROOT.pem)
            tls.verify_mode = ssl.CERT_OPTIONAL
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
            tls.load_cert_chain(file)
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):  # A client that does not trust us hangs up.
            super().finish_request(request, client_address)
