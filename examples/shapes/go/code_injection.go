// Bug: the postscript is joined to the template's source. Call write_invitation with the postscript {{printf "%x" 48879}}.

package main

import (
	"strings"
	"text/template"
)

func init() { shapes["code-injection"] = codeInjection }

func codeInjection() {
	letters := map[string]string{
		"birthday": "Dear {{.Guest}},\n\nCome and share the cake at {{.Venue}}.",
		"wedding":  "Dear {{.Guest}},\n\nWe are getting married at {{.Venue}}, and hope to see you there.",
	}
	s := newServer("invitations")
	s.tool("list_occasions", "List the occasions that have an invitation.", object(obj{}), func(obj) (any, error) {
		return strings.Join(sortedKeys(letters), ", "), nil
	})
	details := object(obj{
		"occasion":   choice(sortedKeys(letters)...),
		"guest":      text("Name of the guest", 80),
		"postscript": text("A personal line to end with", 500),
	}, "postscript")
	s.tool("write_invitation", "Write an invitation to one guest.", details, func(a obj) (any, error) {
		source := letters[a.str("occasion")]
		if mended {
			source += "{{with .Postscript}}\n\nP.S. {{.}}{{end}}"
		} else if a.has("postscript") {
			source += "\n\nP.S. " + a.str("postscript")
		}
		letter, err := template.New("letter").Parse(source)
		if err != nil {
			return nil, err
		}
		var out strings.Builder
		err = letter.Execute(&out, obj{"Guest": a.str("guest"), "Venue": "the Old Mill", "Postscript": a.str("postscript")})
		return out.String(), err
	})
	s.serveStdio()
}
