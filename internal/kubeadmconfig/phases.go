package kubeadmconfig

import (
	"slices"
	"strings"
)

// SkippedPhases returns those that the user leaves out of kubeadm init. The flag --skip-phases takes their place.
func (d *Documents) SkippedPhases() []string { return texts(d.fields(kindInit)["skipPhases"]) }

// IgnoresAllChecks reports whether the user lets kubeadm init go on after any failed check. It then refuses to be told of a single one.
func (d *Documents) IgnoresAllChecks() bool {
	registration, _ := d.fields(kindInit)["nodeRegistration"].(object)
	return slices.ContainsFunc(texts(registration["ignorePreflightErrors"]), func(check string) bool { return strings.EqualFold(check, "all") })
}

func texts(field any) (list []string) {
	items, _ := field.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	return list
}
