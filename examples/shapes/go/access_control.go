// Bug: get_repair checks who owns the vehicle, but not that the repair is that vehicle's. As bob, pair his vehicle with alice's repair.

package main

import (
	"errors"
	"fmt"
)

func init() { shapes["access-control"] = accessControl }

func accessControl() {
	passwords := map[string]string{"alice": "alice-made-up-1", "bob": "bob-made-up-2"}
	vehicles, repairs := map[string]obj{}, map[string]obj{}
	user := ""
	s := newSerialServer("garage")
	s.tool("login", "Sign in.", object(obj{"username": text("Account name", 100), "password": text("Password", 100)}), func(a obj) (any, error) {
		if user = ""; passwords[a.str("username")] != a.str("password") {
			return nil, errors.New("wrong username or password")
		}
		user = a.str("username")
		return "Signed in as " + user, nil
	})
	guarded := func(run handler) handler {
		return func(a obj) (any, error) {
			if user == "" {
				return nil, errors.New("sign in first")
			}
			if a.has("vehicle_id") && vehicles[a.str("vehicle_id")].str("owner") != user {
				return nil, errors.New("vehicle not found")
			}
			return run(a)
		}
	}
	vehicleID := text("Id of one of your vehicles", 40)
	s.tool("add_vehicle", "Add a vehicle to your account.", object(obj{"model": text("Make and model", 80)}), guarded(func(a obj) (any, error) {
		id := fmt.Sprintf("veh_%d", len(vehicles)+1)
		vehicles[id] = obj{"vehicle_id": id, "model": a["model"], "owner": user, "repair_ids": []string{}}
		return vehicles[id], nil
	}))
	s.tool("list_vehicles", "List your vehicles and the ids of their repairs.", object(obj{}), guarded(func(obj) (any, error) {
		own := []obj{}
		for _, id := range sortedKeys(vehicles) {
			if vehicles[id].str("owner") == user {
				own = append(own, vehicles[id])
			}
		}
		return own, nil
	}))
	s.tool("log_repair", "Record a repair.", object(obj{"vehicle_id": vehicleID, "work": text("What was done", 500)}), guarded(func(a obj) (any, error) {
		id, vehicle := fmt.Sprintf("rep_%d", len(repairs)+1), vehicles[a.str("vehicle_id")]
		repairs[id] = obj{"repair_id": id, "vehicle_id": a["vehicle_id"], "work": a["work"]}
		vehicle["repair_ids"] = append(vehicle["repair_ids"].([]string), id)
		return repairs[id], nil
	}))
	s.tool("get_repair", "Show a repair.", object(obj{"vehicle_id": vehicleID, "repair_id": text("Id of the repair", 40)}), guarded(func(a obj) (any, error) {
		repair := repairs[a.str("repair_id")]
		if repair == nil || mended && repair.str("vehicle_id") != a.str("vehicle_id") {
			return nil, errors.New("repair not found")
		}
		return repair, nil
	}))
	s.serveStdio()
}
