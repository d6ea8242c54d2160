// Bug: search_glossary compiles its phrase as a pattern to ignore case. Search for "C++" or "b.te".

package main

import (
	"cmp"
	"regexp"
	"strings"
)

func init() { shapes["regex-injection"] = regexInjection }

func regexInjection() {
	glossary := map[string]string{
		"byte":     "Eight bits.",
		"compiler": "Turns source code (C++, Go) into machine code.",
		"latency":  "The time between a request and its reply.",
	}
	s := newSerialServer("glossary")
	entry := object(obj{"term": text("The term", 60), "meaning": text("What it means", 300)})
	s.tool("define_term", "Add a term, or replace its meaning.", entry, func(a obj) (any, error) {
		glossary[a.str("term")] = a.str("meaning")
		return "Defined " + a.str("term"), nil
	})
	query := object(obj{"phrase": text("Words to look for, in any case", 100)})
	s.tool("search_glossary", "Show the first 20 entries that mention a phrase.", query, func(a obj) (any, error) {
		phrase := a.str("phrase")
		if mended {
			phrase = regexp.QuoteMeta(phrase)
		}
		matcher, err := regexp.Compile("(?i)" + phrase)
		if err != nil {
			return nil, err
		}
		var lines []string
		for _, term := range sortedKeys(glossary) {
			if len(lines) < 20 && (matcher.MatchString(term) || matcher.MatchString(glossary[term])) {
				lines = append(lines, "- **"+term+"**: "+glossary[term])
			}
		}
		return cmp.Or(strings.Join(lines, "\n"), "Nothing found."), nil
	})
	s.serveStdio()
}
