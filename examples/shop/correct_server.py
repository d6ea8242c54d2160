"""The shop of `server.py`, mended."""

import shop
from postgres import DatabaseError, Row
from shop import Json, server


@server.tool(shop.BY_ORDER_ID)
def get_order(arguments: Json) -> Json:
    """One of the caller's orders."""
    return shop.own_order(arguments)


@server.tool(shop.REVIEW)
def add_review(arguments: Json) -> str:
    """Gives a product one to five stars."""
    with shop.database() as connection:
        try:
            connection.run("BEGIN")
            shop.insert_review(connection, arguments)
            connection.run("COMMIT")
        except DatabaseError:
            connection.run("ROLLBACK")
            raise
    return "Thank you"


@server.tool(shop.REPORT)
def run_report(arguments: Json) -> list[Row]:
    """Runs a read-only SQL query."""
    with shop.database() as connection:
        try:
            connection.run("BEGIN READ ONLY")
            return connection.run(arguments["sql"])[:20]
        finally:
            connection.run("ROLLBACK")


if __name__ == "__main__":
    server.serve_stdio()
