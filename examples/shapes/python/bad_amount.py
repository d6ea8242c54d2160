"""redeem_card accepts a negative number of cents, which makes the card's balance grow."""

import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

MENDED = "--mended" in sys.argv
cards = {}
server = MCPServer("gift-cards", version="1.0.0")


class Card(BaseModel):
    card_id: str
    balance_cents: int


def find(card_id):
    if card_id not in cards:
        raise ToolError("No card has that id.")
    return cards[card_id]


@server.tool()
async def issue_card(value_cents: Annotated[int, Field(ge=1, le=100_000)]) -> Card:
    """Sell a new gift card."""
    card = Card(card_id=f"GC-{1001 + len(cards)}", balance_cents=value_cents)
    cards[card.card_id] = card
    return card


@server.tool()
async def redeem_card(card_id: str, cents: int) -> Card:
    """Pay for a purchase with a gift card."""
    card = find(card_id)
    if MENDED and cents <= 0:
        raise ToolError("A purchase costs at least one cent.")
    if cents > card.balance_cents:
        raise ToolError("The card does not hold that much.")
    card.balance_cents -= cents
    return card


@server.tool()
async def get_card(card_id: str) -> Card:
    """Show what is left on a gift card."""
    return find(card_id)


server.run()
