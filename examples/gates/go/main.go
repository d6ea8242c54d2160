// The gates of `gates.py`, in Go. `gates NAME` serves one.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.invalid/gates/mcp"
)

var seed = 7919

// Those of every tool.
type arguments struct {
	Text, Kind                   string
	First, Second, Level, Amount int
	Items                        []int
	JobID                        string `json:"job_id"`
}

var tools []mcp.Tool

func word(number, length int) string {
	letters := make([]byte, length)
	for index := range letters {
		letters[index] = byte(97 + (number*seed+11*index*index)%26)
	}
	return string(letters)
}

func offer(gate, tool string, properties mcp.Object, run func(arguments) (string, error)) {
	if !slices.Contains(os.Args[1:], gate) {
		return
	}
	tools = append(tools, mcp.Tool{Name: tool, Properties: properties, Run: func(raw json.RawMessage) (string, error) {
		var given arguments
		if json.Unmarshal(raw, &given) != nil {
			return "", errors.New("invalid arguments")
		}
		return run(given)
	}})
}

func pass(opens bool) (string, error) {
	if opens {
		panic("the gate is open")
	}
	return "closed", nil
}

func gate(name, tool string, properties mcp.Object, opens func(arguments) bool) {
	offer(name, tool, properties, func(given arguments) (string, error) { return pass(opens(given)) })
}

func main() {
	text, integer := mcp.Object{"type": "string"}, mcp.Object{"type": "integer"}
	oneText := mcp.Object{"text": text}

	gate("magic-string", "check_word", oneText, func(given arguments) bool { return given.Text == word(1, 12) })

	gate("two-integers", "check_pair", mcp.Object{"first": integer, "second": integer}, func(given arguments) bool {
		return given.First == seed*131 && given.Second == -seed*17
	})

	reference := regexp.MustCompile(`^INV-\d{4}/[A-F]{3}$`)
	gate("regex", "check_reference", oneText, func(given arguments) bool { return reference.MatchString(given.Text) })

	var table []string
	for number := 0; number < 20; number++ {
		table = append(table, word(number, 9))
	}
	gate("table-key", "check_entry", oneText, func(given arguments) bool { return slices.Index(table, given.Text) == 13 })

	gate("nested", "check_record", mcp.Object{"kind": text, "text": text, "level": integer}, func(given arguments) bool {
		return given.Kind == word(2, 6) && strings.HasPrefix(given.Text, word(3, 5)) && given.Level == seed*3
	})

	gate("slice", "check_middle", oneText, func(given arguments) bool {
		return len(given.Text) >= 10 && given.Text[4:10] == word(4, 6)
	})

	gate("case-folded", "check_folded", oneText, func(given arguments) bool {
		return strings.EqualFold(given.Text, word(5, 10))
	})

	gate("split-and-parse", "check_parts", oneText, func(given arguments) bool {
		parts := strings.Split(given.Text, ":")
		if len(parts) != 3 || parts[0] != word(6, 5) {
			return false
		}
		number, _ := strconv.Atoi(parts[2])
		return number == seed*7
	})

	gate("character-loop", "check_letters", oneText, func(given arguments) bool {
		return slices.Equal([]byte(given.Text), []byte(word(7, 10)))
	})

	gate("arithmetic", "check_total", mcp.Object{"amount": integer}, func(given arguments) bool {
		return given.Amount*37+11 == seed*37*5+11
	})

	list := mcp.Object{"items": mcp.Object{"type": "array", "items": integer}}
	gate("length-and-range", "check_list", list, func(given arguments) bool {
		return len(given.Items) == 9 && given.Items[7] > seed*9 && given.Items[7] < seed*9+4
	})

	isPaused, job, noSuchJob := map[string]bool{}, mcp.Object{"job_id": text}, errors.New("no such job")
	offer("three-calls", "create_job", mcp.Object{}, func(arguments) (string, error) {
		id := fmt.Sprintf("job-%012x", rand.Int63n(1<<48))
		isPaused[id] = false
		return fmt.Sprintf(`{"job_id": %q}`, id), nil
	})
	offer("three-calls", "pause_job", job, func(given arguments) (string, error) {
		if _, exists := isPaused[given.JobID]; !exists {
			return "", noSuchJob
		}
		isPaused[given.JobID] = true
		return "paused", nil
	})
	offer("three-calls", "archive_job", job, func(given arguments) (string, error) {
		if paused, exists := isPaused[given.JobID]; exists {
			return pass(paused)
		}
		return "", noSuchJob
	})

	mcp.Serve("gates", tools)
}
