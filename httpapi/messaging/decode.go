package messaging

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/warrenmq/warren/httpapi/internal/front"
)

// decodeJSON leaves v as it is if there is no body. With borrow, strings refer to data.
func decodeJSON[T any](data []byte, v *T, borrow bool) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	if !utf8.Valid(data) {
		return badRequest("the JSON body is not UTF-8: send other bytes as body_base64")
	}
	if err := checkShape(data); err != nil {
		return err
	}
	flags := json.DisallowUnknownFields | json.DontMatchCaseInsensitiveStructFields
	if borrow {
		flags |= json.DontCopyString
	}
	rest, err := json.Parse(data, v, flags)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("in the JSON body, %.200q has the wrong type or is out of range: GET /v1/openapi.json has the types", wrong.Field)
	} else if err != nil {
		return badRequest("invalid JSON body: %.300s", strings.TrimPrefix(err.Error(), "json: "))
	} else if len(rest) > 0 {
		return badRequest("invalid JSON body: %.20q follows its end", rest)
	}
	return nil
}

const (
	maxJSONDepth = 10_000
	// maxJSONItems is for the lists directly within the body's object, together.
	maxJSONItems = 30_000
)

// checkShape runs before the parser, which recurses without a limit, and makes a
// struct of some hundred bytes from an item of three.
func checkShape(data []byte) error {
	count := func(b byte) int { return bytes.Count(data, []byte{b}) }
	if count('[')+count('{') <= maxJSONDepth && count(',') < maxJSONItems {
		return nil // this is many times faster than the loop
	}
	depth, items, quoted := 0, 1, false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '[' || b == '{':
			if depth++; depth > maxJSONDepth {
				return badRequest("the JSON body is nested more than %d deep: flatten it", maxJSONDepth)
			}
		case b == ']' || b == '}':
			depth = max(0, depth-1)
		case b == ',' && depth == 2:
			if items++; items > maxJSONItems {
				return front.Problem(http.StatusRequestEntityTooLarge, "the JSON body lists over %d items: split the request", maxJSONItems)
			}
		}
	}
	return nil
}
