"""Authlib's authorization server, which rotates refresh tokens and verifies PKCE, with one protected address."""

import threading
import time
from types import SimpleNamespace

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, ClientMixin, TokenMixin, grants
from authlib.oauth2.rfc7523 import JWTBearerGrant
from authlib.oauth2.rfc7636 import CodeChallenge
from flask import Flask, request
from joserfc.jwk import KeySet
from werkzeug.serving import WSGIRequestHandler, make_server

CLIENT_SECRET, FIRST_REFRESH_TOKEN = "made-up-client-secret", "made-up-first-refresh-token"


class _Client(ClientMixin):
    """The client "public" has no secret."""

    def __init__(self, name, keys):
        self.name, self._keys = name, keys

    def get_client_id(self):
        return self.name

    def get_allowed_scope(self, scope):
        return scope or ""

    def get_jwks(self):
        return KeySet(self._keys)

    def check_redirect_uri(self, redirect_uri):
        return redirect_uri.startswith(("http://127.0.0.1:", "http://localhost:"))

    def check_client_secret(self, client_secret):
        return client_secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return (method == "none") == (self.name == "public")

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return True


class _Issued(SimpleNamespace, TokenMixin, AuthorizationCodeMixin):
    def check_client(self, client):
        return True

    def get_scope(self):
        return "read"

    def get_redirect_uri(self):
        return self.redirect_uri

    def is_expired(self):
        return False

    def is_revoked(self):
        return False


class _Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


class Authorization:
    """`GET /me` names the token's user. `grants` lists the token requests, each as its type and status."""

    def __init__(self):
        self.lifetime, self.delay, self.user = 3600, 0, "kim"
        self.keys, self.grants, self.issued = [], [], []
        self.access_tokens, self.refresh_tokens, self._codes = {}, {FIRST_REFRESH_TOKEN: "kim"}, {}
        self._http = make_server("127.0.0.1", 0, self._application(), threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def _client(self, name):
        return _Client(name, self.keys) if name in ("sync", "public") else None

    def _save(self, token, asked):
        token["expires_in"] = self.lifetime
        self.access_tokens[token["access_token"]] = asked.user
        self.refresh_tokens |= {token["refresh_token"]: asked.user} if "refresh_token" in token else {}
        self.issued += [token[name] for name in ("access_token", "refresh_token") if name in token]

    def _application(self):
        application = Flask(__name__)
        application.config["OAUTH2_REFRESH_TOKEN_GENERATOR"] = True
        server = AuthorizationServer(application, self._client, self._save)
        code, *others = _grants(self)
        server.register_grant(code, [CodeChallenge()])
        for grant in others:
            server.register_grant(grant)

        @application.get("/authorize")
        def authorize():
            assert request.args["code_challenge_method"] == "S256"
            return server.create_authorization_response(grant=server.get_consent_grant(), grant_user=self.user)

        @application.post("/token")
        def token():
            response = server.create_token_response()
            self.grants.append((request.form["grant_type"].rpartition(":")[2], response.status_code))
            time.sleep(self.delay)
            return response

        @application.get("/me")
        def me():
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
            return {"user": self.access_tokens[token]} if token in self.access_tokens else ("", 401)

        return application


def _grants(own):
    methods = ["client_secret_basic", "client_secret_post", "none"]

    class Code(grants.AuthorizationCodeGrant):
        TOKEN_ENDPOINT_AUTH_METHODS = methods

        def save_authorization_code(self, code, asked):
            own._codes[code] = _Issued(**{"scope": ""} | dict(asked.payload.data), code=code, user=asked.user)

        def query_authorization_code(self, code, client):
            return own._codes.get(code)

        def delete_authorization_code(self, authorization_code):
            del own._codes[authorization_code.code]

        def authenticate_user(self, authorization_code):
            return authorization_code.user

    class Refresh(grants.RefreshTokenGrant):
        TOKEN_ENDPOINT_AUTH_METHODS = methods
        INCLUDE_NEW_REFRESH_TOKEN = True

        def authenticate_refresh_token(self, refresh_token):
            user = own.refresh_tokens.pop(refresh_token, None)
            return user and _Issued(user=user)

        def authenticate_user(self, refresh_token):
            return refresh_token.user

        def revoke_old_credential(self, refresh_token):
            """It was taken out when it was read, so that two requests cannot both spend it."""

    class Jwt(JWTBearerGrant):
        def resolve_issuer_client(self, issuer):
            return own._client(issuer)

        def get_audiences(self):
            return [f"{own.url}/token"]

        def authenticate_user(self, subject):
            return subject

        def has_granted_permission(self, client, user):
            return True

    return Code, Refresh, Jwt
