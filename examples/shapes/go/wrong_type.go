// Bug: the type of the optional decimals is asserted unchecked, so the process panics. Call convert_length with decimals "2".

package main

import (
	"errors"
	"fmt"
)

func init() { shapes["wrong-type"] = wrongType }

func wrongType() {
	metres := map[string]float64{"foot": 0.3048, "inch": 0.0254, "metre": 1, "mile": 1609.344}
	s := newServer("units")
	s.tool("list_units", "List the units and their length in metres.", object(obj{}), func(obj) (any, error) { return metres, nil })
	unit := choice(sortedKeys(metres)...)
	conversion := object(obj{
		"length":   obj{"type": "number", "minimum": 0, "maximum": 1000000000},
		"from":     unit,
		"to":       unit,
		"decimals": integer("Digits after the point, 3 by default", 0, 10),
	}, "decimals")
	s.tool("convert_length", "Convert a length to another unit.", conversion, func(a obj) (any, error) {
		length, ok := a["length"].(float64)
		if !ok || length < 0 || length > 1e9 {
			return nil, errors.New("length must be a number from 0 to 1000000000")
		}
		from, to := metres[a.str("from")], metres[a.str("to")]
		if from == 0 || to == 0 {
			return nil, errors.New("unknown unit")
		}
		decimals := 3.0
		if a.has("decimals") {
			decimals = a["decimals"].(float64)
		}
		if decimals < 0 || decimals > 10 {
			return nil, errors.New("decimals must be from 0 to 10")
		}
		return fmt.Sprintf("%.*f %s", int(decimals), length*from/to, a.str("to")), nil
	}).unchecked = !mended
	s.serveStdio()
}
