"""transfer_employee leaves the cache alone: a profile read before it still shows the old team."""

import sys
from functools import lru_cache
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
Name = Annotated[str, Field(min_length=1, max_length=80)]
staff = {1: {"name": "Imke Falk", "team": "Payroll"}}
server = MCPServer("staff-directory", version="1.0.0")


def find(employee_id):
    if employee_id not in staff:
        raise ToolError("No employee has that id.")
    return staff[employee_id]


@lru_cache(maxsize=256)
def render_profile(employee_id):
    employee = find(employee_id)
    return f"Employee {employee_id}\nName: {employee['name']}\nTeam: {employee['team']}"


@server.tool()
async def hire_employee(name: Name, team: Name):
    """Add an employee to the directory."""
    employee_id = len(staff) + 1
    staff[employee_id] = {"name": name, "team": team}
    return f"Hired {name} with id {employee_id}."


@server.tool()
async def get_profile(employee_id: int):
    """Show an employee's profile."""
    return render_profile(employee_id)


@server.tool()
async def rename_employee(employee_id: int, name: Name):
    """Change an employee's name."""
    find(employee_id)["name"] = name
    render_profile.cache_clear()
    return "The name is changed."


@server.tool()
async def transfer_employee(employee_id: int, team: Name):
    """Move an employee to another team."""
    find(employee_id)["team"] = team
    if MENDED:
        render_profile.cache_clear()
    return "The transfer is done."


server.run()
