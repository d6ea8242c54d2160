// Bug: listChanged is declared for prompts, but the notification is never sent. Call save_prompt, then prompts/list.

package main

import "errors"

func init() { shapes["announcement"] = announcement }

func announcement() {
	prompts := map[string]string{"proofread": "Correct the spelling and grammar of my last message."}
	s := newSerialServer("prompt-shelf")
	changed := func() {
		if mended {
			s.send(obj{"jsonrpc": "2.0", "method": "notifications/prompts/list_changed"})
		}
	}
	name := text("Name of the prompt", 60)
	s.tool("save_prompt", "Put a new prompt on the shelf.", object(obj{"name": name, "wording": text("What it says", 2000)}), func(a obj) (any, error) {
		if prompts[a.str("name")] != "" {
			return nil, errors.New("that name is taken")
		}
		prompts[a.str("name")] = a.str("wording")
		changed()
		return "Saved " + a.str("name"), nil
	})
	s.tool("remove_prompt", "Take a prompt off the shelf.", object(obj{"name": name}), func(a obj) (any, error) {
		if prompts[a.str("name")] == "" {
			return nil, errors.New("no such prompt")
		}
		delete(prompts, a.str("name"))
		changed()
		return "Removed " + a.str("name"), nil
	})
	s.capabilities["prompts"] = obj{"listChanged": true}
	s.methods["prompts/list"] = func(obj) (any, error) {
		list := []obj{}
		for _, name := range sortedKeys(prompts) {
			list = append(list, obj{"name": name})
		}
		return obj{"prompts": list}, nil
	}
	s.methods["prompts/get"] = func(p obj) (any, error) {
		wording := prompts[p.str("name")]
		if wording == "" {
			return nil, invalidParams("no such prompt")
		}
		return obj{"messages": []obj{{"role": "user", "content": obj{"type": "text", "text": wording}}}}, nil
	}
	s.serveStdio()
}
