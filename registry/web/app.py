"""Builds the Flask app."""

from flask import Flask
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import BaseConverter

from registry.format.errors import RegistryError
from registry.tasks.place import Place
from registry.web import errors, guards, rendering
from registry.web.caching import Replies
from registry.web.config import Config
from registry.web.routes import api, browsing, charts, finding, permalinks, studies, submitting
from registry.web.site import LiveSite, Site


class _Hex(BaseConverter):
    regex = "[0-9a-fA-F]{8,64}"


def create_app(place: Place, config: Config) -> Flask:
    app = app_for(LiveSite(place, config), Replies())
    for module in (api, submitting):
        app.register_blueprint(module.routes)
    if hops := config.proxies:
        fixed = ProxyFix(app.wsgi_app, x_for=hops, x_proto=1, x_host=1, x_prefix=1)
        app.wsgi_app = fixed  # type: ignore[method-assign]
    return app


def app_for(site: Site, replies: Replies) -> Flask:
    """The routes that a static export has too."""
    app = Flask(__name__)
    app.extensions |= {"registry": site, "replies": replies}
    size = site.config.limits.body_bytes
    app.config |= {"MAX_CONTENT_LENGTH": size, "MAX_FORM_MEMORY_SIZE": size}
    app.url_map.converters["hex"] = _Hex
    app.url_map.strict_slashes = False
    rendering.install(app)
    app.before_request(guards.check_request)
    app.after_request(guards.add_headers)
    for kind in (RegistryError, HTTPException, OSError):
        app.register_error_handler(kind, errors.respond)
    for module in (permalinks, browsing, charts, finding, studies):
        app.register_blueprint(module.routes)
    return app
