"""return_tool stamps a naive time: `returned_at` has no offset, which `date-time` requires."""

import sys
from datetime import datetime, timezone
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

MENDED = "--mended" in sys.argv
Name = Annotated[str, Field(min_length=1, max_length=80)]
loans = {}
server = MCPServer("tool-library", version="1.0.0")


class Loan(BaseModel):
    loan_id: int
    item: str
    borrower: str
    lent_at: datetime
    returned_at: datetime | None = None


@server.tool()
async def lend_tool(item: Name, borrower: Name) -> Loan:
    """Lend a tool to a neighbour."""
    now = datetime.now(timezone.utc)
    loan = Loan(loan_id=len(loans) + 1, item=item, borrower=borrower, lent_at=now)
    loans[loan.loan_id] = loan
    return loan


@server.tool()
async def return_tool(loan_id: int) -> Loan:
    """Take a lent tool back."""
    loan = loans.get(loan_id)
    if loan is None or loan.returned_at:
        raise ToolError("No open loan has that id.")
    loan.returned_at = datetime.now(timezone.utc) if MENDED else datetime.now()
    return loan


@server.tool()
async def open_loans() -> list[Loan]:
    """List the tools that are out on loan."""
    return [loan for loan in loans.values() if not loan.returned_at]


server.run()
