package event

// This file spells what was paid.

import "fmt"

// Dollars spells a sum, with more digits for the small ones of a single node.
func Dollars(usd float64) string {
	if usd > 0 && usd < 1 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// MarkedCost spells a cost, and marks as Pi does the part of it that a subscription covers.
func MarkedCost(usd, covered float64) string {
	switch {
	case covered == 0:
		return Dollars(usd)
	case Dollars(covered) == Dollars(usd):
		return Dollars(usd) + " (sub)"
	}
	return Dollars(usd-covered) + " + " + Dollars(covered) + " (sub)"
}
