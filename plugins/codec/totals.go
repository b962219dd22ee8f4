package codec

import (
	"slices"
	"strings"
	"unicode"
)

// What becomes of a CSV row that looks like totals, unless it is a dead letter.
const (
	keepTotals = "keep"
	skipTotals = "skip"
)

const totalsFault = "the row looks like a sum of the others; set totals: skip to leave such rows out, or totals: keep if they are records"

var totalsLabels = []string{
	"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtergebnis", "totale", "totaal", "total général",
	"итого", "合计", "总计", "小计", "合計", "總計", "総計", "합계",
}

// isTotals reports whether a row is a label such as Total, followed by nothing but amounts.
func isTotals(fields []string) bool {
	at := slices.IndexFunc(fields, hasText)
	label := strings.TrimRight(strings.TrimSpace(fields[at]), ":： ")
	if !slices.ContainsFunc(totalsLabels, func(known string) bool { return len(known) == len(label) && strings.EqualFold(known, label) }) {
		return false
	}
	rest := strings.Join(fields[at+1:], " ")
	return strings.ContainsFunc(rest, unicode.IsDigit) && !strings.ContainsFunc(rest, unicode.IsLetter)
}
