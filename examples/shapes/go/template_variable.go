// Bug: the template's variable is checked for slashes before it is decoded. Read handbook://pages/..%2Fsecret.txt.

package main

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func init() { shapes["template-variable"] = templateVariable }

func templateVariable() {
	const dir, prefix = "handbook", "handbook://pages/"
	pages := map[string]string{"leave.md": "# Leave\nAsk two weeks ahead.\n", "expenses.md": "# Expenses\nKeep every receipt.\n"}
	check(os.MkdirAll(dir, 0o755))
	var resources []obj
	for _, name := range sortedKeys(pages) {
		check(os.WriteFile(filepath.Join(dir, name), []byte(pages[name]), 0o644))
		resources = append(resources, obj{"uri": prefix + name, "name": name, "mimeType": "text/markdown"})
	}
	s := newServer("handbook")
	s.tool("list_pages", "List the handbook's pages.", object(obj{}), func(obj) (any, error) { return resources, nil })
	s.tool("search_pages", "Find the pages that mention a word.", object(obj{"word": text("Word to look for", 60)}), func(a obj) (any, error) {
		return slices.DeleteFunc(slices.Clone(resources), func(page obj) bool {
			return !strings.Contains(strings.ToLower(pages[page.str("name")]), strings.ToLower(a.str("word")))
		}), nil
	})
	s.capabilities["resources"] = obj{}
	s.methods["resources/list"] = func(obj) (any, error) { return obj{"resources": resources}, nil }
	s.methods["resources/templates/list"] = func(obj) (any, error) {
		return obj{"resourceTemplates": []obj{{"uriTemplate": prefix + "{page}", "name": "page", "description": "A page of the handbook"}}}, nil
	}
	s.methods["resources/read"] = func(p obj) (any, error) {
		if p.str("uri") == "" {
			return nil, invalidParams("uri is required")
		}
		notFound := &rpcError{-32002, "resource not found"}
		encoded, ok := strings.CutPrefix(p.str("uri"), prefix)
		page, err := url.PathUnescape(encoded)
		if !ok || err != nil || strings.Contains(encoded, "/") || mended && !filepath.IsLocal(page) {
			return nil, notFound
		}
		data, err := os.ReadFile(filepath.Join(dir, page))
		if err != nil {
			return nil, notFound
		}
		return obj{"contents": []obj{{"uri": p["uri"], "mimeType": "text/markdown", "text": string(data)}}}, nil
	}
	s.serveStdio()
}
