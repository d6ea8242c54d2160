// Package mcp is just enough of an MCP server over stdio, on the standard library alone.
package mcp

import (
	"bufio"
	"encoding/json"
	"os"
	"sort"
)

type Object = map[string]any

// A Tool requires each of its properties. An error from Run becomes a result with `isError`.
type Tool struct {
	Name       string
	Properties Object
	Run        func(arguments json.RawMessage) (string, error)
}

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments json.RawMessage
	}
}

func failure(code int, message string) Object {
	return Object{"error": Object{"code": code, "message": message}}
}

func list(tools []Tool) Object {
	listed := []Object{}
	for _, tool := range tools {
		required := []string{}
		for name := range tool.Properties {
			required = append(required, name)
		}
		sort.Strings(required)
		schema := Object{"type": "object", "properties": tool.Properties, "required": required}
		listed = append(listed, Object{"name": tool.Name, "inputSchema": schema})
	}
	return Object{"result": Object{"tools": listed}}
}

func call(tools []Tool, name string, arguments json.RawMessage) Object {
	for _, tool := range tools {
		if tool.Name == name {
			text, err := tool.Run(arguments)
			if err != nil {
				text = err.Error()
			}
			return Object{"result": Object{"content": []Object{{"type": "text", "text": text}}, "isError": err != nil}}
		}
	}
	return failure(-32602, "no such tool")
}

func answer(name string, tools []Tool, request request) Object {
	switch request.Method {
	case "initialize":
		info := Object{"name": name, "version": "1.0.0"}
		capabilities := Object{"tools": Object{}}
		return Object{"result": Object{"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}}
	case "ping":
		return Object{"result": Object{}}
	case "tools/list":
		return list(tools)
	case "tools/call":
		return call(tools, request.Params.Name, request.Params.Arguments)
	}
	return failure(-32601, "no such method")
}

// Serve answers requests until its input ends.
func Serve(name string, tools []Tool) {
	input, output := bufio.NewReader(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		line, err := input.ReadBytes('\n')
		if err != nil {
			return
		}
		var request request
		var reply Object
		switch {
		case !json.Valid(line):
			reply = failure(-32700, "not JSON")
		case json.Unmarshal(line, &request) != nil:
			reply = failure(-32600, "not a request")
		case request.ID == nil:
			continue
		default:
			reply = answer(name, tools, request)
		}
		reply["jsonrpc"], reply["id"] = "2.0", request.ID
		output.Encode(reply)
	}
}
