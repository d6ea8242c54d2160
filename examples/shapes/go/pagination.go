// Bug: the page token holds only a date, so sightings that share it with a page's last are skipped. Page through list_sightings.

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

func init() { shapes["pagination"] = pagination }

func pagination() {
	type sighting struct {
		ID      int    `json:"id"`
		Date    string `json:"date"`
		Species string `json:"species"`
	}
	var all []sighting // ordered by date, and by id
	for i := range 34 {
		all = append(all, sighting{i + 1, fmt.Sprintf("2025-04-%02d", 1+i/3), []string{"heron", "wren", "kestrel", "swift"}[i%4]})
	}
	position := func(s sighting) string {
		if mended {
			return fmt.Sprintf("%s.%04d", s.Date, s.ID)
		}
		return s.Date
	}
	s := newServer("bird-log")
	paging := obj{"page_size": integer("Sightings on a page, 10 by default", 1, 50), "page_token": text("next_page_token of the page before", 40)}
	s.tool("list_sightings", "List sightings, oldest first.", object(paging, "page_size", "page_token"), func(a obj) (any, error) {
		token, size := a.str("page_token"), cmp.Or(a.int("page_size"), 10)
		if token != "" && !slices.ContainsFunc(all, func(s sighting) bool { return position(s) == token }) {
			return nil, invalidParams("unknown page_token")
		}
		rest := slices.DeleteFunc(slices.Clone(all), func(s sighting) bool { return position(s) <= token })
		if len(rest) <= size {
			return obj{"sightings": rest}, nil
		}
		return obj{"sightings": rest[:size], "next_page_token": position(rest[size-1])}, nil
	})
	s.tool("get_sighting", "Show one sighting.", object(obj{"id": integer("Id of the sighting", 1, 1e6)}), func(a obj) (any, error) {
		if a.int("id") > len(all) {
			return nil, errors.New("no such sighting")
		}
		return all[a.int("id")-1], nil
	})
	s.serveStdio()
}
