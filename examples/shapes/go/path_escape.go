// Bug: assemble_contract does not confine the names in its list. Ask for the clause "../secret" to read secret.txt.

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func init() { shapes["path-escape"] = pathEscape }

func pathEscape() {
	const dir = "clauses"
	check(os.MkdirAll(dir, 0o755))
	check(os.WriteFile(filepath.Join(dir, "payment.txt"), []byte("Invoices are due within 30 days."), 0o644))
	check(os.WriteFile(filepath.Join(dir, "notice.txt"), []byte("Either party may give one month's notice."), 0o644))
	clauses := must(os.OpenRoot(dir)).FS()
	s := newSerialServer("contracts")
	s.tool("list_clauses", "List the saved clauses.", object(obj{}), func(obj) (any, error) {
		files, err := fs.Glob(clauses, "*.txt")
		names := []string{}
		for _, file := range files {
			names = append(names, strings.TrimSuffix(file, ".txt"))
		}
		return obj{"clauses": names}, err
	})
	clause := object(obj{"name": obj{"type": "string", "pattern": "^[a-z0-9][a-z0-9_-]{0,39}$"}, "wording": text("Text of the clause", 2000)})
	s.tool("save_clause", "Save a clause, replacing any of the same name.", clause, func(a obj) (any, error) {
		return "Saved " + a.str("name"), os.WriteFile(filepath.Join(dir, a.str("name")+".txt"), []byte(a.str("wording")), 0o644)
	})
	outline := object(obj{"clauses": array(text("Name of a clause", 200), 10)})
	s.tool("assemble_contract", "Join clauses into a numbered contract.", outline, func(a obj) (any, error) {
		var contract strings.Builder
		for i, name := range a.strs("clauses") {
			var wording []byte
			var err error
			if mended {
				wording, err = fs.ReadFile(clauses, name+".txt")
			} else {
				wording, err = os.ReadFile(filepath.Join(dir, name+".txt"))
			}
			if err != nil {
				return nil, fmt.Errorf("no clause is named %q", name)
			}
			fmt.Fprintf(&contract, "%d. %s\n", i+1, wording)
		}
		return contract.String(), nil
	})
	s.serveStdio()
}
