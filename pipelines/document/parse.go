package document

import (
	"encoding/json"
	"errors"
)

var errNotJSON = errors.New("the text is not JSON")

// ParseJSON is FromJSON for text that has not been checked.
func ParseJSON(text string) (Value, error) {
	if !json.Valid(asBytes(text)) {
		return Value{}, errNotJSON
	}
	return FromJSON(text), nil
}
