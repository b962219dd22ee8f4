package expression

import (
	"errors"
	"math"
	"time"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

var errOverflow = errors.New("a whole number overflows 64 bits; convert an operand with float()")

func arithmeticFor(symbol string) operator {
	switch symbol {
	case "+":
		return add
	case "-":
		return subtract
	case "*":
		return multiply
	case "%":
		return remainder
	case "/":
		return floating(symbol, func(x, y float64) float64 { return x / y })
	}
	return floating(symbol, math.Pow)
}

func wholes(a, b value) (x, y int64, ok bool) {
	if x, ok = a.Int(); ok {
		y, ok = b.Int()
	}
	return x, y, ok
}

func numbers(a, b value) bool { return a.Kind() == document.Number && b.Kind() == document.Number }

func exact(n int64, fits bool) (value, error) {
	if !fits {
		return value{}, errOverflow
	}
	return document.Int(n), nil
}

func add(it *item.Item, a, b value) (value, error) {
	if isText(a) && isText(b) {
		arena := it.Arena()
		if err := arena.Spend(0); err != nil {
			return value{}, err
		}
		return document.Text(arena.Keep(b.AppendText(a.AppendText(arena.Scratch())))), nil
	}
	if x, y, ok := wholes(a, b); ok {
		return exact(x+y, (x+y > x) == (y > 0))
	}
	if numbers(a, b) {
		return document.Float(a.Float() + b.Float()), nil
	}
	if d, ok := b.Duration(); ok {
		return shift("+", a, d)
	}
	if d, ok := a.Duration(); ok {
		return shift("+", b, d)
	}
	return value{}, mismatch("+", a, b)
}

func subtract(_ *item.Item, a, b value) (value, error) {
	if x, y, ok := wholes(a, b); ok {
		return exact(x-y, (x-y < x) == (y > 0))
	}
	if numbers(a, b) {
		return document.Float(a.Float() - b.Float()), nil
	}
	if d, ok := b.Duration(); ok {
		return shift("-", a, -d)
	}
	if later, ok := a.Time(); ok {
		if earlier, ok := b.Time(); ok {
			return document.Duration(later.Sub(earlier)), nil
		}
	}
	return value{}, mismatch("-", a, b)
}

// shift adds a duration to a time or to another duration.
func shift(symbol string, v value, by time.Duration) (value, error) {
	if t, ok := v.Time(); ok {
		return document.Instant(t.Add(by)), nil
	}
	if d, ok := v.Duration(); ok {
		return document.Duration(d + by), nil
	}
	return value{}, mismatch(symbol, v, document.Duration(by))
}

func multiply(_ *item.Item, a, b value) (value, error) {
	if x, y, ok := wholes(a, b); ok {
		return exact(x*y, x == 0 || x*y/x == y && (x != -1 || y != math.MinInt64))
	}
	if numbers(a, b) {
		return document.Float(a.Float() * b.Float()), nil
	}
	if a.Kind() == document.Number {
		a, b = b, a
	}
	if d, ok := a.Duration(); ok && b.Kind() == document.Number {
		return document.Duration(time.Duration(float64(d) * b.Float())), nil
	}
	return value{}, mismatch("*", a, b)
}

func remainder(_ *item.Item, a, b value) (value, error) {
	switch x, y, ok := wholes(a, b); {
	case !ok && numbers(a, b):
		return value{}, errors.New("% needs whole numbers; convert them with int()")
	case !ok:
		return value{}, mismatch("%", a, b)
	case y == 0:
		return value{}, errors.New("the right of % is zero; test it first")
	default:
		return document.Int(x % y), nil
	}
}

func floating(symbol string, apply func(x, y float64) float64) operator {
	return func(_ *item.Item, a, b value) (value, error) {
		if !numbers(a, b) {
			return value{}, mismatch(symbol, a, b)
		}
		return document.Float(apply(a.Float(), b.Float())), nil
	}
}
