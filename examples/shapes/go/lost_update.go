// Bug: upvote_idea reads the count and writes it back in two steps. Call it twice in parallel, then call list_ideas.

package main

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

func init() { shapes["lost-update"] = lostUpdate }

func lostUpdate() {
	const db = "ideas.db"
	must(sqlite(db, `BEGIN;
		CREATE TABLE IF NOT EXISTS ideas(id INTEGER PRIMARY KEY, title TEXT, votes INTEGER DEFAULT 0);
		INSERT OR IGNORE INTO ideas VALUES (1, 'Dark mode', 12), (2, 'Export to CSV', 7);
		COMMIT;`))
	var connection sync.Mutex
	query := func(format string, values ...any) ([]obj, error) {
		connection.Lock()
		defer connection.Unlock()
		return sqlite(db, fmt.Sprintf(format, values...))
	}
	s := newServer("idea-box")
	s.tool("list_ideas", "List the 100 newest ideas and their votes.", object(obj{}), func(obj) (any, error) {
		return query("SELECT * FROM ideas ORDER BY id DESC LIMIT 100;")
	})
	s.tool("suggest_idea", "Add an idea.", object(obj{"title": text("The idea in one line", 120)}), func(a obj) (any, error) {
		rows, err := query("INSERT INTO ideas(title) VALUES (%s) RETURNING *;", literal(a.str("title")))
		if err != nil {
			return nil, err
		}
		return rows[0], nil
	})
	s.tool("upvote_idea", "Add one vote to an idea.", object(obj{"id": integer("Id of the idea", 1, 1e9)}), func(a obj) (any, error) {
		rows, err := query("SELECT votes FROM ideas WHERE id = %d;", a.int("id"))
		if err != nil || len(rows) == 0 {
			return nil, cmp.Or(err, errors.New("no such idea"))
		}
		if mended {
			_, err = query("UPDATE ideas SET votes = votes + 1 WHERE id = %d;", a.int("id"))
		} else {
			_, err = query("UPDATE ideas SET votes = %d WHERE id = %d;", rows[0].int("votes")+1, a.int("id"))
		}
		return "Vote counted.", err
	})
	s.serveStdio()
}
