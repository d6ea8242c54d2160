// Bug: the measure of average_by_region goes into the statement as a column name. Pass "6*7".

package main

import (
	"errors"
	"fmt"
)

func init() { shapes["sql-injection"] = sqlInjection }

func sqlInjection() {
	const db = "trails.db"
	must(sqlite(db, `BEGIN;
		CREATE TABLE IF NOT EXISTS trails(name TEXT PRIMARY KEY, region TEXT, length_km REAL, ascent_m INTEGER);
		INSERT OR IGNORE INTO trails VALUES ('Raven Ridge', 'north', 14.5, 820), ('Otter Bank', 'south', 6, 40), ('Long Scar', 'north', 21, 1130);
		COMMIT;`))
	s := newServer("trails")
	s.tool("find_trails", "Find trails by part of their name.", object(obj{"name": text("Part of a name", 80)}), func(a obj) (any, error) {
		return sqlite(db, "SELECT * FROM trails WHERE instr(lower(name), lower("+literal(a.str("name"))+")) ORDER BY name;")
	})
	measure := object(obj{"measure": text("What to average: length_km or ascent_m", 200)})
	s.tool("average_by_region", "Average one measure of the trails in each region.", measure, func(a obj) (any, error) {
		column := a.str("measure")
		if mended && column != "length_km" && column != "ascent_m" {
			return nil, errors.New("measure must be length_km or ascent_m")
		}
		rows, err := sqlite(db, fmt.Sprintf("SELECT region, avg(%s) AS average FROM trails GROUP BY region;", column))
		table := "| Region | Average |\n|---|---|\n"
		for _, row := range rows {
			table += fmt.Sprintf("| %v | %v |\n", row["region"], row["average"])
		}
		return table, err
	})
	s.serveStdio()
}
