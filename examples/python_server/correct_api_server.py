"""A careful wrapper of a web API: `api_server.py` without its bugs."""

from mcp_stdlib import Json
from parcels import member, query, request, segment, server, tool


@tool
def get_parcel(arguments: Json) -> str:
    parcel = request("GET", f"/parcels/{segment(arguments['id'])}/summary")
    return f"For {member(member(parcel, 'recipient', dict), 'name', str)}"


@tool
def find_parcels(arguments: Json) -> list[str]:
    found = request("GET", f"/parcels?{query(name=arguments['name'], city=arguments.get('city'))}")
    return [member(parcel, "id", str) for parcel in member(found, "parcels", list)]


@tool
def get_last_scan(arguments: Json) -> str:
    scans = member(request("GET", f"/parcels/{segment(arguments['id'])}/scans"), "scans", list)
    return f"Seen in {member(scans[-1], 'place', str)}" if scans else "It is yet to be scanned"


@tool
def get_price(arguments: Json) -> str:
    price = request("GET", f"/price?{query(grams=arguments['grams'])}")
    return f"{member(price, 'amount', int)} cents"


@tool
def cancel_parcel(arguments: Json) -> str:
    request("DELETE", f"/parcels/{segment(arguments['id'])}")
    return "Cancelled"


server.serve_stdio()
