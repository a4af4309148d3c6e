"""What a platform and Prometheus ask."""

import asyncio

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response

from bridge.web import access
from bridge.web.bodies import Json
from bridge.web.services import services_of


async def alive(request: Request) -> Response:
    return Json({"status": "alive"})


async def ready(request: Request) -> Response:
    """The store has no say: its outage would pull every instance, while speech still works."""
    switchboard = services_of(request).switchboard
    refusal = "draining" if switchboard.draining else switchboard.refusal()
    # Instances fill up together. If a balancer then pulled them all, no transfer would get through.
    failing = refusal == "draining" if request.query_params.get("busy") == "ok" else refusal
    return Json({"status": refusal or "ready"}, 503 if failing else 200)


async def metrics(request: Request) -> Response:
    services = services_of(request)
    services.speech.update_gauges()
    services.metrics.tasks.set(len(asyncio.all_tasks()))
    services.metrics.store_up.set(services.store.reachable)
    return Response(services.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


routes = [
    access.route("/healthz", ["GET"], access.anyone, alive),
    access.route("/readyz", ["GET"], access.anyone, ready),
    access.route("/metrics", ["GET"], access.admin, metrics),
]
