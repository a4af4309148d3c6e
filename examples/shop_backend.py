"""The orders behind flows/shop.yaml."""

from aiohttp import web

ORDERS = {
    "1234": {"status": "on its way", "total": "19.90"},
    "5678": {"status": "ready to collect", "total": "104.05"},
}


async def order(request: web.Request) -> web.Response:
    if found := ORDERS.get(request.match_info["number"]):
        return web.json_response(found)
    raise web.HTTPNotFound


def backend() -> web.Application:
    app = web.Application()
    app.router.add_get("/orders/{number}", order)
    return app


if __name__ == "__main__":
    web.run_app(backend(), host="127.0.0.1", port=8001)
