// Bug: prime_factors never waits for its child, so each call leaves a zombie process. Call it repeatedly.

package main

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

func init() { shapes["resource-leak"] = resourceLeak }

func resourceLeak() {
	s := newServer("arithmetic")
	s.tool("prime_factors", "Split a number into its prime factors.", object(obj{"n": integer("The number", 2, 1e12)}), func(a obj) (any, error) {
		cmd := exec.Command("factor", strconv.Itoa(a.int("n")))
		stdout, err := cmd.StdoutPipe()
		if err != nil {
			return nil, err
		}
		defer stdout.Close()
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		out, err := io.ReadAll(stdout)
		if mended {
			err = errors.Join(err, cmd.Wait())
		}
		_, factors, found := strings.Cut(string(out), ":")
		if err != nil || !found {
			return nil, errors.New("the number could not be factored")
		}
		return fmt.Sprintf("%d = %s", a.int("n"), strings.Join(strings.Fields(factors), " × ")), nil
	})
	pair := object(obj{"a": integer("First number", 1, 1e12), "b": integer("Second number", 1, 1e12)})
	s.tool("gcd", "Find the greatest common divisor of two numbers.", pair, func(a obj) (any, error) {
		x, y := a.int("a"), a.int("b")
		for y != 0 {
			x, y = y, x%y
		}
		return strconv.Itoa(x), nil
	})
	s.serveStdio()
}
