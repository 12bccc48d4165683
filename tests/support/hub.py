"""A stand-in for the Hugging Face hub, on loopback."""

import contextlib
import hashlib
import http.server
import json
import re
import threading


@contextlib.contextmanager
def hub(repositories, home, gated=()):
    """Serves {name: folder}. Gives the environment that points a process at it, and the list of files fetched."""
    fetched = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            match = re.match(r"/(api/models/)?([^/]+/[^/?]+)(?:/resolve/[^/]+/([^?]+))?", self.path)
            is_listing, name, file = match.groups() if match else (None, None, None)
            if name not in repositories:
                return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
            paths = sorted(path for path in repositories[name].rglob("*") if path.is_file())
            files = {str(path.relative_to(repositories[name])): path.read_bytes() for path in paths}
            commit = hashlib.sha1(b"".join(files.values())).hexdigest()
            if is_listing:
                listing = {"id": name, "sha": commit, "siblings": [{"rfilename": each} for each in files]}
                return self.answer(200, json.dumps(listing).encode(), {})
            if name in gated:
                return self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
            fetched.extend([file] * (self.command == "GET"))
            return self.answer(
                200, files[file], {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[file]).hexdigest()}
            )

        do_HEAD = do_GET

        def answer(self, status, body, headers):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {"HF_ENDPOINT": address, "HF_HOME": str(home), "no_proxy": "127.0.0.1"}, fetched
        finally:
            server.shutdown()
