"""station_report sends a year of hourly readings, about 380 kB, with no way to ask for less."""

import math
import sys
from datetime import datetime, timedelta
from statistics import mean

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

MENDED = "--mended" in sys.argv
STATIONS = {"north-pier": 2.4, "estuary": 3.1, "lighthouse": 1.7}
server = MCPServer("tides", version="1.0.0")


@server.tool()
def list_stations():
    """List the tide gauges."""
    return {"stations": list(STATIONS)}


@server.tool()
def station_report(station: str):
    """Report on a gauge's water levels in 2025."""
    if station not in STATIONS:
        raise ToolError(f"Choose one of: {', '.join(STATIONS)}.")
    readings = [
        {
            "at": f"{datetime(2025, 1, 1) + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}",
            "metres": round(4 + STATIONS[station] * math.sin(hour * math.tau / 12.42), 2),
        }
        for hour in range(365 * 24)
    ]
    levels = [reading["metres"] for reading in readings]
    return {
        "station": station,
        "lowest": min(levels),
        "highest": max(levels),
        "mean": round(mean(levels), 2),
        "latest_readings": readings[-24:] if MENDED else readings,
    }


server.run()
