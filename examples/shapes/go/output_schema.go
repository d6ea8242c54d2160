// Bug: resolved_at is written with time.DateTime, which is not a date-time of RFC 3339. Call resolve_incident.

package main

import (
	"errors"
	"time"
)

func init() { shapes["output-schema"] = outputSchema }

func outputSchema() {
	incidents := []obj{{"number": 1, "summary": "Checkout is slow", "opened_at": "2025-03-04T09:15:00Z"}}
	s := newSerialServer("incidents")
	number, summary := integer("Number of the incident", 1, 1e6), text("What is wrong", 200)
	moment := obj{"type": "string", "format": "date-time"}
	incident := object(obj{"number": number, "summary": summary, "opened_at": moment, "resolved_at": moment}, "resolved_at")
	find := func(a obj) (obj, error) {
		if a.int("number") > len(incidents) {
			return nil, errors.New("no such incident")
		}
		return incidents[a.int("number")-1], nil
	}
	s.tool("open_incident", "Open an incident.", object(obj{"summary": summary}), func(a obj) (any, error) {
		opened := obj{"number": len(incidents) + 1, "summary": a["summary"], "opened_at": time.Now().UTC().Format(time.RFC3339)}
		incidents = append(incidents, opened)
		return opened, nil
	}).Output = incident
	s.tool("get_incident", "Show an incident.", object(obj{"number": number}), func(a obj) (any, error) {
		return find(a)
	}).Output = incident
	s.tool("resolve_incident", "Mark an incident as resolved.", object(obj{"number": number}), func(a obj) (any, error) {
		layout := time.DateTime
		if mended {
			layout = time.RFC3339
		}
		found, err := find(a)
		if err == nil && !found.has("resolved_at") {
			found["resolved_at"] = time.Now().UTC().Format(layout)
		}
		return found, err
	}).Output = incident
	s.serveStdio()
}
