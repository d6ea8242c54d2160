// Bug: make_slug removes doubled hyphens one at a time, which is quadratic. Send a long run of spaces or punctuation.

package main

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

func init() { shapes["slow-input"] = slowInput }

func slowInput() {
	s := newServer("blog-helpers")
	title := object(obj{"title": obj{"type": "string", "description": "Title of the post"}})
	s.tool("make_slug", "Turn a title into a URL slug of at most 80 characters.", title, func(a obj) (any, error) {
		slug := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
				return unicode.ToLower(r)
			}
			return '-'
		}, a.str("title"))
		if mended {
			slug = strings.Join(strings.FieldsFunc(slug, func(r rune) bool { return r == '-' }), "-")
		} else {
			for strings.Contains(slug, "--") {
				slug = strings.Replace(slug, "--", "-", 1)
			}
		}
		slug = strings.Trim(fmt.Sprintf("%.80s", slug), "-")
		if slug == "" {
			return nil, errors.New("the title has no letters or digits")
		}
		return obj{"slug": slug}, nil
	})
	body := object(obj{"body": obj{"type": "string", "description": "Text of the post"}})
	s.tool("reading_time", "Estimate how long a post takes to read.", body, func(a obj) (any, error) {
		words := len(strings.Fields(a.str("body")))
		return obj{"words": words, "minutes": (words + 199) / 200}, nil
	})
	s.serveStdio()
}
