// Bug: assign_person clears the cached roster of the new shift only. Read a roster, move someone off it, and read it again.

package main

import "errors"

func init() { shapes["stale-read"] = staleRead }

func staleRead() {
	shiftOf := map[string]string{"Amara": "early", "Bruno": "early", "Chen": "late", "Dagny": "night"}
	rosters := map[string]string{}
	s := newSerialServer("rota")
	shift, person := choice("early", "late", "night"), text("Name of the person", 60)
	s.tool("get_roster", "Show who works a shift.", object(obj{"shift": shift}), func(a obj) (any, error) {
		shift := a.str("shift")
		if rosters[shift] == "" {
			roster := "On the " + shift + " shift:"
			for _, name := range sortedKeys(shiftOf) {
				if shiftOf[name] == shift {
					roster += "\n- " + name
				}
			}
			rosters[shift] = roster
		}
		return rosters[shift], nil
	})
	s.tool("assign_person", "Put a person on a shift, in place of any that they had.", object(obj{"person": person, "shift": shift}), func(a obj) (any, error) {
		name, shift := a.str("person"), a.str("shift")
		if shiftOf[name] == "" && len(shiftOf) >= 300 {
			return nil, errors.New("the rota is full")
		}
		if mended {
			delete(rosters, shiftOf[name])
		}
		shiftOf[name] = shift
		delete(rosters, shift)
		return name + " now works the " + shift + " shift.", nil
	})
	s.serveStdio()
}
