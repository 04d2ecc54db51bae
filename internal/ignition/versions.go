package ignition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	v22 "github.com/coreos/ignition/config/v2_2/types"
	v2report "github.com/coreos/ignition/config/validate/report"
	v30 "github.com/coreos/ignition/v2/config/v3_0/types"
	v31 "github.com/coreos/ignition/v2/config/v3_1/types"
	v32 "github.com/coreos/ignition/v2/config/v3_2/types"
	v33 "github.com/coreos/ignition/v2/config/v3_3/types"
	v34 "github.com/coreos/ignition/v2/config/v3_4/types"
	v35 "github.com/coreos/ignition/v2/config/v3_5/types"
	v36 "github.com/coreos/ignition/v2/config/v3_6/types"
	"github.com/coreos/ignition/v2/config/validate"
)

const (
	// defaultVersion is accepted by every OpenShift release since 4.8.
	defaultVersion = "3.2.0"
	version2       = "2.2.0"
	knownVersions  = "2.2.0 and 3.0.0 to 3.6.0"
)

// A version is the Go type of a spec's configs, and its validator.
type version struct {
	config   reflect.Type
	validate func(config reflect.Value) error
}

var versions = map[string]version{
	version2: {reflect.TypeFor[v22.Config](), validate2},
	"3.0.0":  {reflect.TypeFor[v30.Config](), validate3},
	"3.1.0":  {reflect.TypeFor[v31.Config](), validate3},
	"3.2.0":  {reflect.TypeFor[v32.Config](), validate3},
	"3.3.0":  {reflect.TypeFor[v33.Config](), validate3},
	"3.4.0":  {reflect.TypeFor[v34.Config](), validate3},
	"3.5.0":  {reflect.TypeFor[v35.Config](), validate3},
	"3.6.0":  {reflect.TypeFor[v36.Config](), validate3},
}

// read passes a config through the version's types and validator.
func (v version) read(data []byte) ([]byte, error) {
	config := reflect.New(v.config)
	if err := json.Unmarshal(data, config.Interface()); err != nil {
		return nil, explainJSON(data, err)
	}
	if err := v.validate(config.Elem()); err != nil {
		return nil, err
	}
	return json.Marshal(config.Interface())
}

// plainKey matches only what is too plain to be a secret.
var plainKey = regexp.MustCompile(`^json: unknown field "([A-Za-z_]{1,30})"$`)

// UnknownKey returns the first key of the parsed text that its spec lacks, or nothing.
func (c *Config) UnknownKey() string {
	decoder := json.NewDecoder(bytes.NewReader(c.text))
	decoder.DisallowUnknownFields()
	if match := plainKey.FindStringSubmatch(fmt.Sprint(decoder.Decode(reflect.New(versions[c.version].config).Interface()))); match != nil {
		return match[1]
	}
	return c.unknownToButane
}

func validate3(config reflect.Value) error {
	for _, entry := range validate.ValidateWithContext(config.Interface(), nil).Entries {
		if entry.Kind.IsFatal() {
			return invalid(strings.TrimPrefix(entry.Context.String(), "$."), entry.Message)
		}
	}
	return nil
}

// validate2 asks each part of a spec 2 config to validate itself.
func validate2(config reflect.Value) error { return validatePart("", config) }

func validatePart(at string, part reflect.Value) error {
	part = reflect.Indirect(part)
	if !part.IsValid() {
		return nil
	}
	// A part has Validate, and may have a method such as ValidatePath for each field.
	for i := range part.NumMethod() {
		check, ok := part.Method(i).Interface().(func() v2report.Report)
		if !ok {
			continue
		}
		for _, entry := range check().Entries {
			if entry.Kind == v2report.EntryError {
				return invalid(strings.Trim(at, "."), entry.Message)
			}
		}
	}
	var err error
	for i := 0; part.Kind() == reflect.Slice && i < part.Len() && err == nil; i++ {
		err = validatePart(fmt.Sprintf("%s.%d", at, i), part.Index(i))
	}
	for i := 0; part.Kind() == reflect.Struct && i < part.NumField() && err == nil; i++ {
		name, _, _ := strings.Cut(part.Type().Field(i).Tag.Get("json"), ",")
		err = validatePart(strings.TrimSuffix(at+"."+name, "."), part.Field(i))
	}
	return err
}

// invalid cuts the validator's message where it starts to quote the config.
func invalid(at, message string) error {
	if i := strings.IndexAny(message, `:"'`); i > 0 && !strings.HasPrefix(message, "field ") {
		message = strings.TrimSpace(message[:i])
	}
	if at == "" {
		return fmt.Errorf("is not valid: %s", message)
	}
	return fmt.Errorf("is not valid at %s: %s", at, message)
}

// embeddedType matches the names of Go types in a path of JSON keys.
var embeddedType = regexp.MustCompile(`\.[A-Z]\w*`)

// explainJSON says where a fault is. The cause may quote the config.
func explainJSON(data []byte, err error) error {
	line := func(offset int64) int { return 1 + strings.Count(string(data[:min(int(offset), len(data))]), "\n") }
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("is not valid at %s, on line %d: the value has the wrong type", embeddedType.ReplaceAllString(wrong.Field, ""), line(wrong.Offset))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("is not JSON: the fault is on line %d, at byte %d", line(syntax.Offset-1), syntax.Offset)
	}
	return errors.New("is not a JSON object")
}
