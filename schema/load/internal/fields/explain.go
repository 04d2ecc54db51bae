package fields

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/load"
)

// Explain turns CUE's errors into problems, one for each field. Those that have
// no position of their own get the fallback.
func Explain(err error, fallback Position) []Problem { return explainAt(err, "", fallback) }

func explainAt(err error, field string, fallback Position) []Problem {
	var problems []Problem
	for _, e := range causes(err) {
		problem := Problem{Position: fallback, Field: cmp.Or(pathOf(e), field), Message: messageOf(e)}
		if strings.Contains(problem.Message, "errors in empty disjunction") {
			continue // The errors of the choices follow.
		}
		if problem.Field != "" && slices.ContainsFunc(problems, func(p Problem) bool { return p.Field == problem.Field }) {
			continue
		}
		var places []Position
		for _, pos := range errors.Positions(e) {
			if place := positionOf(pos); place.File != "" && !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
		if len(places) > 0 && (problem.Field != field || field == "") {
			problem.Position = places[0]
		}
		others := slices.DeleteFunc(places, func(place Position) bool { return place == problem.Position })
		if len(others) > 0 && problem.Field != "" {
			problem.Message += fmt.Sprintf(" (see also %s:%d)", others[0].File, others[0].Line)
		}
		problems = append(problems, problem)
	}
	if len(problems) == 0 && err != nil {
		return []Problem{{Position: fallback, Field: field, Message: "fits none of the choices that the plan allows here"}}
	}
	return problems
}

// causes lists the errors, with those of an imported package in place of "import failed".
func causes(err error) []errors.Error {
	var list []errors.Error
	for _, e := range errors.Errors(err) {
		inner := errors.Unwrap(e)
		if format, _ := e.Msg(); inner != nil && strings.HasPrefix(format, "import failed") {
			list = append(list, causes(inner)...)
		} else {
			list = append(list, e)
		}
	}
	return list
}

func pathOf(err errors.Error) string {
	if _, ok := err.(*load.PackageError); ok {
		return "" // Its path is a chain of imports.
	}
	var path string
	for _, label := range err.Path() {
		if _, err := strconv.Atoi(label); err == nil {
			path += "[" + label + "]"
		} else if name, err := strconv.Unquote(label); err == nil {
			path = join(path, name)
		} else {
			path = join(path, label)
		}
	}
	return path
}

var quoted = regexp.MustCompile(`(?s)""".*?"""|"(?:[^"\\]|\\.)*"`)

// remedies are added to CUE's messages, by a phrase in them.
var remedies = []struct{ phrase, remedy string }{
	{"conflicting values", "a field has one value, so change one, or mark the shared one as a default, as in *3 | int"},
	{"field not allowed", "a definition that this struct uses is closed, so add the field or ... to it"},
	{"incomplete", "give it one value"},
	{"missing ','", `put a comma or a new line between fields, and double quotes around a name such as "my-edge"`},
	{`reference "`, "define it, or put double quotes around a string"},
	{"cannot find package", "plans import CUE's standard library and the repository's own packages"},
}

// loaderPlace is how CUE's loader starts some messages.
var loaderPlace = regexp.MustCompile(`^(import failed: )?/\S+:\d+:\d+: `)

func messageOf(err errors.Error) string {
	message := err.Error()
	message = strings.TrimPrefix(message, strings.Join(err.Path(), ".")+": ")
	message = loaderPlace.ReplaceAllString(message, "")
	if pathOf(err) != "" {
		message = quoted.ReplaceAllStringFunc(message, func(text string) string {
			if len(text) > maxShown+2 {
				return `"..."`
			}
			return text
		})
	}
	message = strings.Join(strings.Fields(message), " ")
	if strings.HasSuffix(pathOf(err), ".approve") && strings.Contains(message, "conflicting values") {
		return message + "; there can be one such approve line, so remove the older"
	}
	for _, r := range remedies {
		if strings.Contains(message, r.phrase) {
			return message + "; " + r.remedy
		}
	}
	return message
}
