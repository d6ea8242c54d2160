"""A small shop with accounts and a database: what `server.py` and its twin share."""

import functools
import hmac
import itertools
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "python_server"))

from mcp_stdlib import Json, Server, ToolError, object_schema
from postgres import Connection, DatabaseError, Row

TEXT = {"type": "string", "maxLength": 200}
TOKEN = {"type": "string", "description": "From `login`."}
ORDER_ID = {"type": "integer"}
PRICES = {"tea": 4, "mug": 9, "kettle": 35}
BY_ORDER_ID = object_schema(token=TOKEN, order_id=ORDER_ID)
REVIEW = object_schema(product={"enum": list(PRICES)}, stars={"type": "integer"})
REPORT = object_schema(sql={"type": "string", "maxLength": 2000})

server = Server("shop")
passwords = {name: os.environ[f"SHOP_{name.upper()}_PASSWORD"] for name in ("alice", "bob")}
customers_by_token: dict[str, str] = {}
orders: dict[int, Json] = {}
order_ids = itertools.count(1001)


@functools.cache
def _connection() -> Connection:
    return Connection(os.environ.get("DATABASE_URL", "postgresql://shop@localhost/shop"))


@contextmanager
def database() -> Iterator[Connection]:
    """The one connection. What the database refuses, the tool refuses."""
    try:
        yield _connection()
    except (DatabaseError, OSError) as error:
        raise ToolError(f"The database says: {error}") from None


def insert_review(connection: Connection, review: Json) -> None:
    """Takes two statements, and so needs a transaction."""
    connection.run(
        "INSERT INTO reviews (product, stars) VALUES ($1, $2)", review["product"], review["stars"]
    )
    connection.run("UPDATE products SET reviews = reviews + 1 WHERE name = $1", review["product"])


def customer_of(arguments: Json) -> str:
    """Who is calling."""
    if arguments["token"] not in customers_by_token:
        raise ToolError("Log in first")
    return customers_by_token[arguments["token"]]


def find_order(order_id: int) -> Json:
    """Anybody's order."""
    if order_id not in orders:
        raise ToolError("No such order")
    return orders[order_id]


def own_order(arguments: Json) -> Json:
    """The order that the arguments name, if it is the caller's."""
    customer, order = customer_of(arguments), find_order(arguments["order_id"])
    if order["customer"] != customer:
        raise ToolError("No such order")
    return order


@server.tool(object_schema(username=TEXT, password=TEXT))
def login(arguments: Json) -> Json:
    """Logs a customer in, and returns the token that the other tools take."""
    known = passwords.get(arguments["username"])
    given = arguments["password"].encode(errors="replace")
    if known is None or not hmac.compare_digest(known.encode(), given):
        raise ToolError("Wrong name or password")
    token = secrets.token_hex(16)
    customers_by_token[token] = arguments["username"]
    return {"token": token}


@server.tool(object_schema(token=TOKEN))
def logout(arguments: Json) -> str:
    """Ends a login."""
    customers_by_token.pop(arguments["token"], None)
    return "Goodbye"


@server.tool()
def list_products(_: Json) -> Json:
    """What is for sale, with its price. Anyone may ask."""
    return PRICES


@server.tool(object_schema(token=TOKEN, product={"enum": list(PRICES)}, note=TEXT))
def create_order(arguments: Json) -> Json:
    """Orders a product, with a note for the courier."""
    customer, order_id = customer_of(arguments), next(order_ids)
    wanted = {"product": arguments["product"], "note": arguments["note"]}
    orders[order_id] = {"order_id": order_id, "customer": customer, **wanted}
    return {"order_id": order_id}


@server.tool(object_schema(token=TOKEN))
def list_orders(arguments: Json) -> list[Json]:
    """The caller's latest orders."""
    customer = customer_of(arguments)
    return [order for order in orders.values() if order["customer"] == customer][-20:]


@server.tool(BY_ORDER_ID)
def cancel_order(arguments: Json) -> str:
    """Cancels one of the caller's orders."""
    del orders[own_order(arguments)["order_id"]]
    return "Cancelled"


@server.tool()
def list_reviews(_: Json) -> list[Row]:
    """The latest reviews."""
    with database() as connection:
        return connection.run("SELECT product, stars FROM reviews ORDER BY id DESC LIMIT 20")
