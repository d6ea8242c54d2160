// Bug: a nil slice makes long_lines null, where the output schema says array. Run lint_text as a task on a short text.

package main

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

func init() { shapes["task-result"] = taskResult }

func taskResult() {
	type task struct {
		id, created string
		done        chan struct{} // closed once the fields below are set
		ended       string
		result      obj
		err         error
	}
	var tasks sync.Map
	now := func() string { return time.Now().UTC().Format(time.RFC3339Nano) }
	state := func(t *task, status, updated string) obj {
		return obj{"taskId": t.id, "status": status, "createdAt": t.created, "lastUpdatedAt": updated, "ttl": nil, "pollInterval": 50}
	}
	s := newServer("style-check")
	s.tool("style_rules", "Show the house style.", object(obj{}), func(obj) (any, error) { return "Lines hold at most 80 characters.", nil })
	lint := s.tool("lint_text", "Check a text against the house style.", object(obj{"text": text("The text", 50000)}), func(a obj) (any, error) {
		var long []int
		if mended {
			long = []int{}
		}
		for i, line := range strings.Split(a.str("text"), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				long = append(long, i+1)
			}
		}
		return obj{"passed": len(long) == 0, "long_lines": long}, nil
	})
	lint.Output = object(obj{"passed": obj{"type": "boolean"}, "long_lines": obj{"type": "array", "items": obj{"type": "integer"}}})
	lint.Execution = obj{"taskSupport": "required"}
	s.capabilities["tasks"] = obj{"requests": obj{"tools": obj{"call": obj{}}}}
	s.methods["tools/call"] = func(p obj) (any, error) {
		_, asTask := p["task"].(map[string]any)
		if !slices.ContainsFunc(s.tools, func(t *tool) bool { return t.Name == p.str("name") }) {
			return nil, invalidParams("unknown tool")
		} else if asTask != (p.str("name") == lint.Name) {
			return nil, &rpcError{-32601, "lint_text, and no other tool, runs as a task"}
		} else if !asTask {
			return s.call(p)
		}
		t := &task{id: rand.Text(), created: now(), done: make(chan struct{})}
		tasks.Store(t.id, t)
		go func() {
			defer close(t.done)
			result, err := s.call(p)
			if t.ended, t.err = now(), err; err == nil {
				t.result = result.(obj)
				t.result["_meta"] = obj{"io.modelcontextprotocol/related-task": obj{"taskId": t.id}}
			}
		}()
		return obj{"task": state(t, "working", t.created)}, nil
	}
	// The work takes microseconds, so a poll can wait for its end too.
	finished := func(answer func(*task) (any, error)) handler {
		return func(p obj) (any, error) {
			t, ok := tasks.Load(p.str("taskId"))
			if !ok {
				return nil, invalidParams("unknown task")
			}
			<-t.(*task).done
			return answer(t.(*task))
		}
	}
	s.methods["tasks/result"] = finished(func(t *task) (any, error) { return t.result, t.err })
	s.methods["tasks/get"] = finished(func(t *task) (any, error) {
		if t.err != nil || t.result.has("isError") {
			return state(t, "failed", t.ended), nil
		}
		return state(t, "completed", t.ended), nil
	})
	s.serveStdio()
}
