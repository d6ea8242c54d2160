// Bug: a page that starts with https:// reaches a shell inside double quotes. Call count_visits with "https://shop.example/$(touch x)".

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

func init() { shapes["command-injection"] = commandInjection }

func commandInjection() {
	const file = "visits.log"
	pages := []string{"https://shop.example/", "https://shop.example/basket", "https://shop.example/", "https://shop.example/help"}
	check(os.WriteFile(file, []byte(strings.Join(pages, "\n")+"\n"), 0o644))
	s := newServer("site-visits")
	s.tool("recent_visits", "List the pages that were visited last.", object(obj{}), func(obj) (any, error) {
		data, err := os.ReadFile(file)
		return string(data), err
	})
	s.tool("count_visits", "Count the visits to one page.", object(obj{"page": text("Full https URL of the page", 500)}), func(a obj) (any, error) {
		page := a.str("page")
		if !strings.HasPrefix(page, "https://") || strings.ContainsAny(page, "\r\n") {
			return nil, invalidParams("page must be an https URL")
		}
		cmd := exec.Command("sh", "-c", fmt.Sprintf(`grep -cxF "%s" %s`, page, file))
		if mended {
			cmd = exec.Command("grep", "-cxF", "-e", page, file)
		}
		out, _ := cmd.Output() // grep exits with 1 when the count is 0
		visits, err := strconv.Atoi(strings.TrimSpace(string(out)))
		if err != nil {
			return nil, errors.New("the log could not be searched")
		}
		return obj{"page": page, "visits": visits}, nil
	})
	s.serveStdio()
}
