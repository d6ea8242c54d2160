// Bug: update_sprinkler takes a zero value for "not given". Set enabled to false or minutes to 0, then call get_sprinkler.

package main

import (
	"cmp"
	"encoding/json"
)

func init() { shapes["round-trip"] = roundTrip }

func roundTrip() {
	type sprinkler struct {
		ID      int    `json:"id"`
		Label   string `json:"label"`
		Minutes int    `json:"minutes"`
		Enabled bool   `json:"enabled"`
	}
	all := []sprinkler{{1, "Front lawn", 20, true}}
	s := newSerialServer("irrigation")
	id, label, minutes := integer("Id of the sprinkler", 1, 1e6), text("What it waters", 80), integer("Minutes of watering a day", 0, 240)
	enabled := obj{"type": "boolean", "description": "Whether it runs"}
	s.tool("add_sprinkler", "Add a sprinkler.", object(obj{"label": label, "minutes": minutes, "enabled": enabled}), func(a obj) (any, error) {
		all = append(all, sprinkler{len(all) + 1, a.str("label"), a.int("minutes"), a["enabled"] == true})
		return all[len(all)-1], nil
	})
	s.tool("get_sprinkler", "Show a sprinkler's settings.", object(obj{"id": id}), func(a obj) (any, error) {
		if a.int("id") > len(all) {
			return nil, invalidParams("no such sprinkler")
		}
		return all[a.int("id")-1], nil
	})
	changes := object(obj{"id": id, "label": label, "minutes": minutes, "enabled": enabled}, "label", "minutes", "enabled")
	s.tool("update_sprinkler", "Change the settings that are given, and keep the rest.", changes, func(a obj) (any, error) {
		if a.int("id") > len(all) {
			return nil, invalidParams("no such sprinkler")
		}
		stored := &all[a.int("id")-1]
		if mended {
			return "Updated.", json.Unmarshal(encode(a), stored)
		}
		stored.Label = cmp.Or(a.str("label"), stored.Label)
		stored.Minutes = cmp.Or(a.int("minutes"), stored.Minutes)
		stored.Enabled = cmp.Or(a["enabled"] == true, stored.Enabled)
		return "Updated.", nil
	})
	s.serveStdio()
}
