"""The traits of `stores.py` that lie in its HTTP layer."""

import threading
import time

from mcp_http import Handler

shared = {}

KEYS = ("Bearer key-of-alice", "Bearer key-of-bob")


class Quirky(Handler):
    traits: set[str]

    def answer(self):
        is_call = self.message.get("method") == "tools/call"
        shared["requests"] = shared.get("requests", 0) + 1
        is_expired = "expiring" in self.traits and shared["requests"] > 40
        is_known = self.headers.get("Authorization", "") in KEYS and not is_expired
        is_let_in = is_known or (is_call and "side-door" in self.traits)
        if "guarded" in self.traits and not is_let_in:
            self.respond(401)
            return
        if self.command == "DELETE" and "leftover-timer" in self.traits:
            threading.Timer(0.3, self.server.shutdown).start()
        if is_call and "mortal" in self.traits:
            self.server.shutdown()
            threading.Event().wait()
        super().answer()

    def respond(self, status, reply=None, session_id=None):
        if "routed-by-id" in self.traits and self.message.get("method") == "tools/call" and reply:
            # The first reply under an id goes to the last client that used it.
            waiting = shared.setdefault(str(reply["id"]), [])
            waiting.append((self, reply))
            time.sleep(0.1)
            shared.pop(str(reply["id"]), None)
            if waiting[-1][0] is not self:
                self.close_connection = True
                return
            reply = waiting[0][1]
        super().respond(status, reply, session_id)
