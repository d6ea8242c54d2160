// Builders for the JSON Schemas that the shapes declare, and a validator for just those keywords.

package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// object requires every property that is not named as optional.
func object(properties obj, optional ...string) obj {
	required := slices.DeleteFunc(sortedKeys(properties), func(key string) bool { return slices.Contains(optional, key) })
	return obj{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func text(description string, maxLength int) obj {
	return obj{"type": "string", "description": description, "minLength": 1, "maxLength": maxLength}
}

func choice(values ...string) obj { return obj{"type": "string", "enum": values} }

func integer(description string, minimum, maximum int) obj {
	return obj{"type": "integer", "description": description, "minimum": minimum, "maximum": maximum}
}

func array(items obj, maxItems int) obj {
	return obj{"type": "array", "items": items, "minItems": 1, "maxItems": maxItems}
}

func validate(name string, schema obj, value any) error {
	within := func(n float64, low, high string) error {
		if limit, ok := schema[low].(int); ok && n < float64(limit) {
			return fmt.Errorf("%s is below its %s of %d", name, low, limit)
		}
		if limit, ok := schema[high].(int); ok && n > float64(limit) {
			return fmt.Errorf("%s is above its %s of %d", name, high, limit)
		}
		return nil
	}
	kind := schema.str("type")
	switch v := value.(type) {
	case bool:
		if kind == "boolean" {
			return nil
		}
	case float64:
		if kind == "integer" && math.Abs(v) > 1<<53 {
			return errors.New(name + " is out of range")
		}
		if kind == "number" || kind == "integer" && v == math.Trunc(v) {
			return within(v, "minimum", "maximum")
		}
	case string:
		if kind != "string" {
			break
		}
		if values, ok := schema["enum"].([]string); ok && !slices.Contains(values, v) {
			return fmt.Errorf("%s must be one of %s", name, strings.Join(values, ", "))
		}
		if pattern := schema.str("pattern"); !regexp.MustCompile(pattern).MatchString(v) {
			return fmt.Errorf("%s must match %s", name, pattern)
		}
		if strings.ContainsRune(v, 0) {
			return errors.New(name + " may not contain a NUL character")
		}
		return within(float64(utf8.RuneCountInString(v)), "minLength", "maxLength")
	case []any:
		if kind != "array" {
			break
		}
		for i, item := range v {
			if err := validate(fmt.Sprintf("%s[%d]", name, i), schema["items"].(obj), item); err != nil {
				return err
			}
		}
		return within(float64(len(v)), "minItems", "maxItems")
	case map[string]any:
		if kind != "object" {
			break
		}
		for _, key := range schema["required"].([]string) {
			if !obj(v).has(key) {
				return errors.New(key + " is required")
			}
		}
		for _, key := range sortedKeys(v) {
			property, ok := schema["properties"].(obj)[key].(obj)
			if !ok {
				return fmt.Errorf("unknown argument %.40q", key)
			}
			if err := validate(key, property, v[key]); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("%s must be of type %s", name, kind)
}
