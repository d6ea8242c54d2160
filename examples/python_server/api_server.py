"""A wrapper of a web API with six planted bugs. `correct_api_server.py` is the same without them.

Its API does not exist. In the sandbox, wallfacer's mock API answers in its place.
"""

import contextlib

from mcp_stdlib import Json, ToolError
from parcels import API_KEY, member, query, request, segment, server, tool


@tool
def get_parcel(arguments: Json) -> str:
    # Bug (url-injection): the id goes into the path as it is.
    parcel = request("GET", f"/parcels/{arguments['id']}/summary")
    return f"For {member(member(parcel, 'recipient', dict), 'name', str)}"


@tool
def find_parcels(arguments: Json) -> list[str]:
    # Bug (malformed-request): with no city given, the API is asked for the city "None".
    city = str(arguments.get("city"))
    found = request("GET", f"/parcels?{query(name=arguments['name'], city=city)}")
    return [member(parcel, "id", str) for parcel in member(found, "parcels", list)]


@tool
def get_last_scan(arguments: Json) -> str:
    # Bug (missing-timeout): this request waits for as long as the API likes.
    history = request("GET", f"/parcels/{segment(arguments['id'])}/scans", timeout=None)
    # Bug (upstream-reply): a new parcel has no scans.
    return f"Seen in {history['scans'][-1]['place']}"


@tool
def get_price(arguments: Json) -> str:
    path = f"/price?{query(grams=arguments['grams'], key=API_KEY)}"
    try:
        return f"{member(request('GET', path), 'amount', int)} cents"
    except ToolError as error:
        # Bug (secret-leak): the path holds the key.
        raise ToolError(f"{path}: {error}") from None


@tool
def cancel_parcel(arguments: Json) -> str:
    path = f"/parcels/{segment(arguments['id'])}"
    # Bug (error-as-success): the parcel may still be on its way.
    with contextlib.suppress(ToolError):
        request("DELETE", path)
    return "Cancelled"


server.serve_stdio()
