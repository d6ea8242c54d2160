// Bug: each of the comma-separated releases becomes an argument of git. Call release_notes with "v1.0,--output=x".

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

func init() { shapes["argument-injection"] = argumentInjection }

func argumentInjection() {
	const repository = "product"
	git := func(args ...string) (string, error) {
		common := []string{"-C", repository, "-c", "user.name=Release Bot", "-c", "user.email=bot@product.example"}
		out, err := exec.Command("git", append(common, args...)...).Output()
		return string(out), err
	}
	if os.Mkdir(repository, 0o755) == nil {
		must(git("init", "-q"))
		for i, subject := range []string{"First release", "Add an offline mode"} {
			must(git("commit", "--allow-empty", "-m", subject))
			must(git("tag", fmt.Sprintf("v1.%d", i)))
		}
	}
	version := regexp.MustCompile(`^v[0-9]+\.[0-9]+$`)
	s := newServer("releases")
	s.tool("list_releases", "List the releases.", object(obj{}), func(obj) (any, error) {
		tags, err := git("tag", "--list")
		return obj{"releases": strings.Fields(tags)}, err
	})
	wanted := object(obj{"releases": text("Releases separated by commas, such as v1.0,v1.1", 300)})
	s.tool("release_notes", "Show the headline of each release.", wanted, func(a obj) (any, error) {
		args := []string{"log", "--no-walk", "--format=%S: %s"}
		for _, release := range strings.Split(a.str("releases"), ",") {
			release = strings.TrimSpace(release)
			if mended && !version.MatchString(release) {
				return nil, errors.New("a release is written like v1.0")
			}
			args = append(args, release)
		}
		notes, err := git(append(args, "--")...)
		if err != nil {
			return nil, errors.New("unknown release")
		}
		return notes, nil
	})
	s.serveStdio()
}
