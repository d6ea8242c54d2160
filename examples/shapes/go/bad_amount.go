// Bug: redeem_card checks only that the balance covers the amount. Redeem -500, and the balance grows.

package main

import (
	"errors"
	"fmt"
)

func init() { shapes["bad-amount"] = badAmount }

func badAmount() {
	balances := map[string]int{"GC-1001": 5000}
	s := newSerialServer("gift-cards")
	code := text("Code of the card", 20)
	card := object(obj{"code": code, "balance_cents": obj{"type": "integer"}})
	show := func(code string) (any, error) {
		balance, ok := balances[code]
		if !ok {
			return nil, errors.New("no card has that code")
		}
		return obj{"code": code, "balance_cents": balance}, nil
	}
	s.tool("issue_card", "Issue a new gift card.", object(obj{"value_cents": integer("Starting balance", 1, 100000)}), func(a obj) (any, error) {
		code := fmt.Sprintf("GC-%d", 1001+len(balances))
		balances[code] = a.int("value_cents")
		return show(code)
	}).Output = card
	s.tool("get_card", "Show a card's balance.", object(obj{"code": code}), func(a obj) (any, error) {
		return show(a.str("code"))
	}).Output = card
	purchase := object(obj{"code": code, "amount_cents": obj{"type": "integer", "description": "Price of the purchase"}})
	s.tool("redeem_card", "Pay for a purchase from a card's balance.", purchase, func(a obj) (any, error) {
		code, amount := a.str("code"), a.int("amount_cents")
		if _, err := show(code); err != nil {
			return nil, err
		}
		if mended && amount <= 0 {
			return nil, errors.New("the amount must be positive")
		}
		if amount > balances[code] {
			return nil, errors.New("the balance is too low")
		}
		balances[code] -= amount
		return show(code)
	}).Output = card
	s.serveStdio()
}
