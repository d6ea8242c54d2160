// The part of MCP 2025-11-25 that the shapes share. Each request runs in its own goroutine.

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const protocolVersion = "2025-11-25"

type obj map[string]any

func (o obj) str(key string) string { s, _ := o[key].(string); return s }
func (o obj) int(key string) int    { n, _ := o[key].(float64); return int(n) }
func (o obj) has(key string) bool   { _, ok := o[key]; return ok }
func (o obj) strs(key string) []string {
	items, _ := o[key].([]any)
	list := []string{}
	for _, item := range items {
		s, _ := item.(string)
		list = append(list, s)
	}
	return list
}

// rpcError is sent as a JSON-RPC error. Any other error from a tool becomes an isError result.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

func invalidParams(message string) error { return &rpcError{-32602, message} }

type handler func(obj) (any, error)

type tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       obj    `json:"inputSchema"`
	Output      obj    `json:"outputSchema,omitempty"`
	Execution   obj    `json:"execution,omitempty"`
	run         handler
	unchecked   bool // run checks the arguments itself
}

type server struct {
	tools        []*tool
	capabilities obj
	methods      map[string]handler
	serial       bool // requests hold mu, so handlers need no lock of their own
	mu, stdout   sync.Mutex
}

func newServer(name string) *server {
	s := &server{capabilities: obj{"tools": obj{}}}
	s.methods = map[string]handler{
		"initialize": func(p obj) (any, error) {
			if p.str("protocolVersion") == "" {
				return nil, invalidParams("protocolVersion is required")
			}
			return obj{"protocolVersion": protocolVersion, "capabilities": s.capabilities, "serverInfo": obj{"name": name, "version": "1.0.0"}}, nil
		},
		"ping":       func(obj) (any, error) { return obj{}, nil },
		"tools/list": func(obj) (any, error) { return obj{"tools": s.tools}, nil },
		"tools/call": s.call,
	}
	return s
}

func newSerialServer(name string) *server {
	s := newServer(name)
	s.serial = true
	return s
}

// tool adds a tool. A string that run returns is sent as it is, and any other value as JSON.
func (s *server) tool(name, description string, input obj, run handler) *tool {
	t := &tool{Name: name, Description: description, Input: input, run: run}
	s.tools = append(s.tools, t)
	return t
}

func (s *server) call(p obj) (any, error) {
	i := slices.IndexFunc(s.tools, func(t *tool) bool { return t.Name == p.str("name") })
	if i < 0 {
		return nil, invalidParams("unknown tool")
	}
	args, ok := p["arguments"].(map[string]any)
	if !ok && p["arguments"] != nil {
		return nil, invalidParams("arguments must be an object")
	}
	t := s.tools[i]
	var value any
	var err error
	if !t.unchecked {
		err = validate("arguments", t.Input, args)
	}
	if err == nil {
		value, err = t.run(args)
	}
	if _, ok := err.(*rpcError); ok {
		return nil, err
	} else if err != nil {
		return obj{"content": []obj{{"type": "text", "text": err.Error()}}, "isError": true}, nil
	}
	body, ok := value.(string)
	if !ok {
		body = string(bytes.TrimSpace(encode(value)))
	}
	result := obj{"content": []obj{{"type": "text", "text": body}}}
	if t.Output != nil {
		result["structuredContent"] = value
	}
	return result, nil
}

// answer returns the response to a message, or nil if it needs none.
func (s *server) answer(data []byte) obj {
	if !json.Valid(data) || !utf8.Valid(data) {
		return obj{"jsonrpc": "2.0", "error": rpcError{-32700, "parse error"}}
	}
	var m obj
	var raw map[string]json.RawMessage // keeps every digit of a large id
	readable := json.Unmarshal(data, &m) == nil
	json.Unmarshal(data, &raw)
	reply := obj{"jsonrpc": "2.0"}
	switch m["id"].(type) {
	case string, float64:
		reply["id"] = raw["id"]
	}
	params, isObject := m["params"].(map[string]any)
	var result any
	var err error
	switch method := m.str("method"); {
	case !m.has("method") && (m.has("result") || m.has("error")), method != "" && !m.has("id"):
		return nil
	case !readable || m.str("jsonrpc") != "2.0" || method == "" || !reply.has("id"):
		err = &rpcError{-32600, "invalid request"}
	case s.methods[method] == nil:
		err = &rpcError{-32601, "method not found"}
	case m["params"] != nil && !isObject:
		err = invalidParams("params must be an object")
	case strings.HasSuffix(method, "/list") && params["cursor"] != nil:
		err = invalidParams("unknown cursor")
	default:
		if s.serial {
			s.mu.Lock()
			defer s.mu.Unlock()
		}
		result, err = s.methods[method](params)
	}
	if err == nil {
		reply["result"] = json.RawMessage(encode(result)) // while the lock is held
	} else if _, ok := err.(*rpcError); ok {
		reply["error"] = err
	} else {
		reply["error"] = rpcError{-32603, err.Error()}
	}
	return reply
}

func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	check(encoder.Encode(value))
	return out.Bytes()
}

func (s *server) send(message obj) {
	s.stdout.Lock()
	defer s.stdout.Unlock()
	os.Stdout.Write(encode(message))
}

func (s *server) serveStdio() {
	var pending sync.WaitGroup
	defer pending.Wait()
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 {
			pending.Add(1)
			go func() {
				defer pending.Done()
				if reply := s.answer(line); reply != nil {
					s.send(reply)
				}
			}()
		}
		if err != nil {
			return
		}
	}
}
