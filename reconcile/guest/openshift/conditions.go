package openshift

import (
	"cmp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types of condition that the ClusterVersion and the operators share.
const (
	available   = "Available"
	progressing = "Progressing"
)

// longestMessage is in characters.
const longestMessage = 400

// conditions are those of one of OpenShift's objects.
type conditions []metav1.Condition

// of returns the zero value for a type that is missing.
func (all conditions) of(kind string) metav1.Condition {
	if c := meta.FindStatusCondition(all, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// says returns the words of a condition that has a status, and "" only if it has not.
func (all conditions) says(kind string, status metav1.ConditionStatus) string {
	c := all.of(kind)
	if c.Status != status {
		return ""
	}
	return cmp.Or(line(c.Message), line(c.Reason), kind+" is "+string(status))
}

// line makes the cluster's text fit into a line of a diff.
func line(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	short := []rune(strings.Join(words, " "))
	if len(short) > longestMessage {
		return string(short[:longestMessage-3]) + "..."
	}
	return string(short)
}
