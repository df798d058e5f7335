"""A stand-in for Kaggle's service on the loopback interface, written from the source of its client."""

import base64
import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

KEY, TOKEN = "made-up-key-0123456789", "KGAT_made_up_token_9876543210"
ACCEPTED = {"Basic " + base64.b64encode(f"someone:{KEY}".encode()).decode(), f"Bearer {TOKEN}"}


class StandIn(HTTPServer):
    """It hosts one competition, `toy`. A test may change its attributes to make it misbehave."""

    def __init__(self, archive):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.archive, self.calls, self.uploads, self.submissions = archive, [], [], []
        self.outcome = {"status": "COMPLETE", "publicScore": "0.31250"}
        self.refusals, self.upload_status = {}, 200


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, call, request = self.server, self.path.rpartition("/")[2], json.loads(self.body())
        server.calls.append(call)
        if call == "IntrospectToken":
            return self.reply(200, {"active": request["token"] == TOKEN, "username": "someone"})
        if self.headers["Authorization"] not in ACCEPTED:
            return self.refuse(401, "Unauthenticated")
        if request["competitionName"] != "toy":
            return self.refuse(403, "Permission denied")
        if call in server.refusals:
            return self.refuse(*server.refusals[call])
        if call == "DownloadDataFiles":
            return self.reply(302, b"", Location=f"{server.url}/storage/toy.zip?signature=1")
        if call == "StartSubmissionUpload":
            return self.reply(200, {"token": "blob", "createUrl": f"{server.url}/storage/upload"})
        if call == "CreateSubmission":
            assert request["blobFileTokens"] == "blob"
            entry = {"ref": len(server.submissions) + 1, "description": request["submissionDescription"]}
            server.submissions.insert(0, entry | server.outcome)
            return self.reply(200, {"message": "Successfully submitted", "ref": entry["ref"]})
        assert call == "ListSubmissions"
        return self.reply(200, {"submissions": server.submissions})

    def do_GET(self):
        self.reply(200, self.server.archive)

    def do_PUT(self):
        self.server.uploads.append(self.body())
        self.reply(self.server.upload_status, b"")

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def refuse(self, status, message):
        self.reply(status, {"error": {"code": status, "message": message}})

    def reply(self, status, content, **headers):
        is_json = isinstance(content, dict)
        content = json.dumps(content).encode() if is_json else content
        self.send_response(status)
        headers |= {"Content-Type": "application/json" if is_json else "application/zip"}
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(archive, home, monkeypatch):
    """Serve `archive`, with made-up credentials in an empty home and every address of the client leading here."""
    from kagglesdk import kaggle_env

    for name in list(os.environ):
        if name.startswith("KAGGLE") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in [name for name in sys.modules if name.partition(".")[0] == "kaggle"]:
        monkeypatch.delitem(sys.modules, name)  # It reads its environment as it is imported.
    made_up = {"HOME": home, "KAGGLE_CONFIG_DIR": home, "KAGGLE_USERNAME": "someone", "KAGGLE_KEY": KEY}
    for name, value in made_up.items():
        monkeypatch.setenv(name, str(value))
    with StandIn(archive) as server:
        monkeypatch.setattr(kaggle_env, "_env_to_endpoint", dict.fromkeys(kaggle_env.KaggleEnv, server.url))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
