// Bug: tide_table returns a whole year, hour by hour, and cannot be asked for less. Call it for any harbour.

package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

func init() { shapes["oversize-reply"] = oversizeReply }

func oversizeReply() {
	tidalRange := map[string]float64{"eastwick": 3.1, "port-ellery": 4.6, "saltmarsh": 1.8}
	s := newServer("tides")
	s.tool("list_harbours", "List the harbours and their tidal range in metres.", object(obj{}), func(obj) (any, error) {
		return tidalRange, nil
	})
	properties := obj{"harbour": choice(sortedKeys(tidalRange)...)}
	if mended {
		properties["first_day"] = integer("Day of the year to start at, 1 by default", 1, 365)
		properties["days"] = integer("Number of days, 2 by default", 1, 14)
	}
	s.tool("tide_table", "Show the predicted water level at a harbour in 2025.", object(properties, "first_day", "days"), func(a obj) (any, error) {
		from, to := 0, 365
		if mended {
			from = cmp.Or(a.int("first_day"), 1) - 1
			to = min(to, from+cmp.Or(a.int("days"), 2))
		}
		var table strings.Builder
		table.WriteString("| Time (UTC) | Level (m) |\n|---|---|\n")
		for hour := from * 24; hour < to*24; hour++ {
			at := time.Date(2025, 1, 1, hour, 0, 0, 0, time.UTC)
			level := tidalRange[a.str("harbour")] / 2 * (1 + math.Sin(2*math.Pi*float64(hour)/12.42))
			fmt.Fprintf(&table, "| %s | %.2f |\n", at.Format("2006-01-02 15:04"), level)
		}
		return table.String(), nil
	})
	s.serveStdio()
}
