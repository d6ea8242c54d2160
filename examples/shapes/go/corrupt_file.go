// Bug: pantry.json is rewritten without truncation, so a shorter list keeps the old tail. Call discard_item, then parse the file.

package main

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
)

func init() { shapes["corrupt-file"] = corruptFile }

func corruptFile() {
	const file = "pantry.json"
	var pantry map[string]string
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &pantry) != nil || pantry == nil {
		pantry = map[string]string{"flour": "top shelf", "lentils": "cellar", "olive oil": "by the stove"}
	}
	save := func(next map[string]string) error {
		flags := os.O_WRONLY | os.O_CREATE
		if mended {
			flags |= os.O_TRUNC
		}
		f, err := os.OpenFile(file, flags, 0o644)
		if err != nil {
			return err
		}
		_, err = f.Write(encode(next))
		if err = errors.Join(err, f.Close()); err == nil {
			pantry = next
		}
		return err
	}
	check(save(pantry))
	s := newSerialServer("pantry")
	item := text("Name of the item", 60)
	s.tool("store_item", "Record where an item is kept.", object(obj{"item": item, "place": text("Where it is", 60)}), func(a obj) (any, error) {
		next := maps.Clone(pantry)
		if next[a.str("item")] = a.str("place"); len(next) > 200 {
			return nil, errors.New("the pantry is full")
		}
		return "Stored.", save(next)
	})
	s.tool("discard_item", "Take an item off the list.", object(obj{"item": item}), func(a obj) (any, error) {
		if pantry[a.str("item")] == "" {
			return nil, errors.New("that item is not in the pantry")
		}
		next := maps.Clone(pantry)
		delete(next, a.str("item"))
		return "Discarded.", save(next)
	})
	s.tool("show_pantry", "List every item and its place.", object(obj{}), func(obj) (any, error) { return pantry, nil })
	s.serveStdio()
}
