// Bug: neither Host nor Origin is checked. POST to 127.0.0.1:38080/mcp with both set to evil.example.

package main

import (
	"io"
	"net/http"
	"regexp"
	"time"
)

func init() { shapes["dns-rebinding"] = dnsRebinding }

func dnsRebinding() {
	clipboard := "Meeting room 4, half past ten"
	s := newSerialServer("clipboard")
	s.tool("read_clipboard", "Show the clipboard.", object(obj{}), func(obj) (any, error) { return clipboard, nil })
	s.tool("write_clipboard", "Replace the clipboard.", object(obj{"text": text("The new content", 5000)}), func(a obj) (any, error) {
		clipboard = a.str("text")
		return "Copied.", nil
	})
	local := regexp.MustCompile(`^(http://)?(127\.0\.0\.1|localhost):38080$`).MatchString
	http.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		origin, version := r.Header.Get("Origin"), r.Header.Get("MCP-Protocol-Version")
		if mended && (!local(r.Host) || origin != "" && !local(origin)) {
			http.Error(w, "foreign host or origin", http.StatusForbidden)
			return
		}
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "use POST", http.StatusMethodNotAllowed)
			return
		}
		if version != "" && version != protocolVersion {
			http.Error(w, "unsupported protocol version", http.StatusBadRequest)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 16<<20))
		if err != nil {
			http.Error(w, "the body is too large", http.StatusRequestEntityTooLarge)
			return
		}
		reply := s.answer(body)
		if reply == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if !reply.has("id") {
			w.WriteHeader(http.StatusBadRequest)
		}
		w.Write(encode(reply))
	})
	check((&http.Server{Addr: "127.0.0.1:38080", ReadTimeout: 30 * time.Second}).ListenAndServe())
}
