// Command shapes runs one small MCP server that holds one bug: shapes NAME [--mended].
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

var (
	shapes = map[string]func(){}
	mended = slices.Contains(os.Args, "--mended")
)

func main() {
	if len(os.Args) < 2 || shapes[os.Args[1]] == nil {
		log.Fatalf("usage: shapes NAME [--mended], where NAME is one of %v", sortedKeys(shapes))
	}
	shapes[os.Args[1]]()
}

// must stops a server that cannot make its seed data.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// sortedKeys never returns nil, which JSON would show as null.
func sortedKeys[V any](m map[string]V) []string {
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}

// sqlite runs a script up to its first error, and returns the rows of its one query, if it has one.
func sqlite(file, script string) ([]obj, error) {
	var stderr strings.Builder
	cmd := exec.Command("sqlite3", "-safe", "-bail", "-json", "-cmd", ".timeout 10000", file)
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, errors.New("database: " + strings.TrimSpace(stderr.String()))
	}
	rows := []obj{}
	if len(out) > 0 {
		err = json.Unmarshal(out, &rows)
	}
	return rows, err
}

// literal stands in for a bound parameter. It is hex because sqlite3 drops a CR before a quoted newline.
func literal(s string) string { return fmt.Sprintf("CAST(x'%x' AS TEXT)", s) }
