"""The shop of `server.py`, mended."""

import shop
from shop import Json, server


@server.tool(shop.BY_ORDER_ID)
def get_order(arguments: Json) -> Json:
    """One of the caller's orders."""
    return shop.own_order(arguments)


if __name__ == "__main__":
    server.serve_stdio()
