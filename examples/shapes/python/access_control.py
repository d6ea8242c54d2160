"""get_booking checks the trip's owner alone: bob reads alice's booking under his own trip_id."""

import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
ACCOUNTS = {"alice": "alice-made-up-1", "bob": "bob-made-up-2"}
Text = Annotated[str, Field(min_length=1, max_length=200)]
session, trips, bookings = {}, {}, {}
server = MCPServer("itineraries", version="1.0.0")


def user():
    if "user" not in session:
        raise ToolError("Log in first.")
    return session["user"]


def check_trip(trip_id):
    if user() != trips.get(trip_id, {}).get("owner"):
        raise ToolError("Trip not found.")


@server.tool()
async def login(username: str, password: str):
    """Log in to your account."""
    session.clear()
    if ACCOUNTS.get(username) != password:
        raise ToolError("Wrong username or password.")
    session["user"] = username
    return f"Welcome, {username}."


@server.tool()
async def create_trip(destination: Text):
    """Start planning a private trip."""
    key = f"trip-{len(trips) + 1}"
    trips[key] = {"trip_id": key, "owner": user(), "destination": destination, "booking_ids": []}
    return trips[key]


@server.tool()
async def my_trips():
    """List your trips and the ids of their bookings."""
    owner = user()
    return {"trips": [trip for trip in trips.values() if trip["owner"] == owner]}


@server.tool()
async def add_booking(trip_id: str, details: Text):
    """Add a flight, hotel or ticket to one of your trips."""
    check_trip(trip_id)
    key = f"booking-{len(bookings) + 1}"
    bookings[key] = {"booking_id": key, "trip_id": trip_id, "details": details}
    trips[trip_id]["booking_ids"].append(key)
    return bookings[key]


@server.tool()
async def get_booking(trip_id: str, booking_id: str):
    """Show a booking of one of your trips."""
    check_trip(trip_id)
    if booking_id not in (trips[trip_id]["booking_ids"] if MENDED else bookings):
        raise ToolError("Booking not found.")
    return bookings[booking_id]


server.run()
