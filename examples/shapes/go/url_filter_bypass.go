// Bug: only the first URL's host is checked, as written. Give check_link a name or a redirect that leads to a loopback listener.

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

func init() { shapes["url-filter-bypass"] = urlFilterBypass }

func urlFilterBypass() {
	errInternal := errors.New("internal addresses are not allowed")
	shared := netip.MustParsePrefix("100.64.0.0/10")
	internal := func(ip netip.Addr) bool {
		ip = ip.Unmap()
		return !ip.IsGlobalUnicast() || ip.IsPrivate() || shared.Contains(ip)
	}
	dialer := &net.Dialer{}
	if mended {
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			if peer, err := netip.ParseAddrPort(address); err != nil || internal(peer.Addr()) {
				return errInternal
			}
			return nil
		}
	}
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
	var alive atomic.Int64
	s := newServer("link-checker")
	link := text("Address of a public web page", 2000)
	link["format"] = "uri"
	s.tool("check_link", "Fetch a public web page and show how it begins.", object(obj{"link": link}), func(a obj) (any, error) {
		u, err := url.Parse(a.str("link"))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return nil, errors.New("link must be an http or https URL")
		}
		if ip, err := netip.ParseAddr(u.Hostname()); u.Hostname() == "localhost" || err == nil && internal(ip) {
			return nil, errInternal
		}
		response, err := client.Get(u.String())
		if errors.Is(err, errInternal) {
			return nil, errInternal
		} else if err != nil {
			return nil, errors.New("the site could not be reached")
		}
		defer response.Body.Close()
		start, err := io.ReadAll(io.LimitReader(response.Body, 1000))
		if err != nil || response.StatusCode/100 != 2 {
			return nil, fmt.Errorf("the page could not be read (status %d)", response.StatusCode)
		}
		alive.Add(1)
		return obj{"status": response.StatusCode, "start": strings.ToValidUTF8(string(start), "")}, nil
	})
	s.tool("link_stats", "Say how many checks found a working link.", object(obj{}), func(obj) (any, error) {
		return obj{"alive": alive.Load()}, nil
	})
	s.serveStdio()
}
