"""edit_alarm takes false and 0 for "not given": get_alarm then reads back the old value."""

import sys
from typing import Annotated

from mcp import MCPError, types
from mcp.server import MCPServer
from pydantic import Field

MENDED = "--mended" in sys.argv
Label = Annotated[str, Field(min_length=1, max_length=80)]
Hour = Annotated[int, Field(ge=0, le=23)]
alarms = {}
server = MCPServer("alarm-clock", version="1.0.0")


def find(alarm_id):
    if alarm_id not in alarms:
        raise MCPError(types.INVALID_PARAMS, "No alarm has that id")
    return alarms[alarm_id]


@server.tool()
async def create_alarm(label: Label, hour: Hour, enabled: bool = True):
    """Set a daily alarm on the hour."""
    alarm_id = len(alarms) + 1
    alarms[alarm_id] = {"alarm_id": alarm_id, "label": label, "hour": hour, "enabled": enabled}
    return alarms[alarm_id]


@server.tool()
async def edit_alarm(
    alarm_id: int, label: Label | None = None, hour: Hour | None = None, enabled: bool | None = None
):
    """Change an alarm. Whatever is left out or null stays as it is."""
    alarm = find(alarm_id)
    for field, value in {"label": label, "hour": hour, "enabled": enabled}.items():
        if MENDED:
            alarm[field] = alarm[field] if value is None else value
        else:
            alarm[field] = value or alarm[field]
    return f"Alarm {alarm_id} is updated."


@server.tool()
async def get_alarm(alarm_id: int):
    """Show an alarm."""
    return find(alarm_id)


server.run()
