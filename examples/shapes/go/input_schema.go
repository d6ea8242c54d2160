// Bug: weight_kg is declared a number but decoded into an int. Call quote_parcel with 2.5.

package main

import (
	"encoding/json"
	"math"
)

func init() { shapes["input-schema"] = inputSchema }

func inputSchema() {
	centsPerKg := map[string]float64{"domestic": 120, "europe": 340, "world": 790}
	s := newServer("postage")
	s.tool("list_zones", "List the delivery zones and their rates in cents per kilogram.", object(obj{}), func(obj) (any, error) {
		return centsPerKg, nil
	})
	parcel := object(obj{
		"zone":      choice(sortedKeys(centsPerKg)...),
		"weight_kg": obj{"type": "number", "description": "Weight of the parcel", "minimum": 0, "maximum": 30},
	})
	s.tool("quote_parcel", "Work out the postage for a parcel.", parcel, func(a obj) (any, error) {
		decode := parcelWeight[int]
		if mended {
			decode = parcelWeight[float64]
		}
		kg, err := decode(encode(a))
		if err != nil {
			return nil, invalidParams(err.Error())
		}
		return obj{"zone": a["zone"], "price_cents": 250 + math.Ceil(kg*centsPerKg[a.str("zone")])}, nil
	})
	s.serveStdio()
}

func parcelWeight[T int | float64](arguments []byte) (float64, error) {
	var parcel struct {
		Weight T `json:"weight_kg"`
	}
	err := json.Unmarshal(arguments, &parcel)
	return float64(parcel.Weight), err
}
