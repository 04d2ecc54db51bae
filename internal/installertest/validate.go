package installertest

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// findings are the errors of one file. Like the installer's, they quote the value, also a secret one.
type findings struct{ field.ErrorList }

func (f *findings) add(when bool, err *field.Error) {
	if when {
		f.ErrorList = append(f.ErrorList, err)
	}
}

func (f *findings) invalid(when bool, path string, value any, why string) {
	f.add(when, field.Invalid(field.NewPath(path), value, why))
}

func (f *findings) check(path string, value any, err error) {
	f.invalid(err != nil, path, value, fmt.Sprint(err))
}

func (f *findings) oneOf(path, value string, allowed ...string) {
	f.add(value != "" && !slices.Contains(allowed, value), field.NotSupported(field.NewPath(path), value, allowed))
}

func (c *config) validate(r release) field.ErrorList {
	var f findings
	f.add(c.APIVersion == "", field.Required(field.NewPath("apiVersion"), "install-config version required"))
	f.invalid(c.APIVersion != "" && c.APIVersion != "v1", "apiVersion", c.APIVersion, `install-config version must be "v1"`)
	if f.ErrorList != nil {
		return f.ErrorList
	}
	if c.SSHKey != "" {
		_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.SSHKey))
		f.check("sshKey", c.SSHKey, err)
	}
	bundle := c.AdditionalTrustBundle
	f.invalid(bundle != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(bundle)), "additionalTrustBundle", bundle, "invalid block")
	f.check("metadata.name", c.Metadata.Name, checkDomain(c.Metadata.Name))
	f.check("baseDomain", c.BaseDomain, checkDomain(strings.TrimSuffix(c.BaseDomain, ".")))
	c.validateNetworking(&f)
	c.validatePlatform(&f)
	c.validatePools(&f, r)
	f.check("pullSecret", c.PullSecret, checkPullSecret(c.PullSecret))
	if p := c.Proxy; p != nil {
		f.add(p.HTTPProxy+p.HTTPSProxy == "", field.Required(field.NewPath("proxy"), "must include httpProxy or httpsProxy"))
		validateProxy(&f, "proxy.httpProxy", p.HTTPProxy, "http")
		validateProxy(&f, "proxy.httpsProxy", p.HTTPSProxy, "http", "https")
	}
	c.validateCapabilities(&f, r)
	f.oneOf("featureSet", c.FeatureSet, "CustomNoUpgrade", "DevPreviewNoUpgrade", "TechPreviewNoUpgrade")
	return f.ErrorList
}

func checkDomain(name string) error {
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		return errors.New(faults[0])
	}
	return nil
}

func checkPullSecret(text string) error {
	var secret struct {
		Auths map[string]map[string]unchecked
	}
	if err := json.Unmarshal([]byte(text), &secret); err != nil {
		return err
	}
	if len(secret.Auths) == 0 {
		return errors.New("auths required")
	}
	for registry, entry := range secret.Auths {
		if entry["auth"] == nil && entry["credsStore"] == nil {
			return fmt.Errorf("%q requires either auth or credsStore", registry)
		}
	}
	return nil
}

func validateProxy(f *findings, path, address string, schemes ...string) {
	if address == "" {
		return
	}
	parsed, err := url.ParseRequestURI(address)
	if f.check(path, address, err); err == nil {
		f.oneOf(path, parsed.Scheme, schemes...)
	}
}

func (c *config) validatePools(f *findings, r release) {
	platform, _ := c.platform()
	masters, preview := *c.ControlPlane.Replicas, c.FeatureSet != ""
	f.invalid(masters < 1, "controlPlane.replicas", masters, "number of control plane replicas must be positive")
	switch arbiter := c.Arbiter; {
	case arbiter == nil:
	case r.before(19) || r.before(20) && !preview:
		f.add(true, field.Forbidden(field.NewPath("arbiter"), "HighlyAvailableArbiter feature must be enabled in order to use arbiter cluster deployment"))
	default:
		platforms := []string{"baremetal", "external", "none"}
		if r.before(22) {
			platforms = platforms[:1]
		}
		f.oneOf("arbiter.platform", platform, platforms...)
		f.add(arbiter.Name != "arbiter", field.NotSupported(field.NewPath("arbiter.name"), arbiter.Name, []string{"arbiter"}))
		f.invalid(*arbiter.Replicas < 1, "arbiter.replicas", *arbiter.Replicas, "number of arbiter replicas must be positive")
		f.invalid(masters < 2, "arbiter.replicas", masters, "number of controlPlane replicas must be at least 2 for arbiter deployments")
	}

	fenced, path := 0, field.NewPath("controlPlane.fencing")
	if fencing := c.ControlPlane.Fencing; fencing != nil {
		fenced = len(fencing.Credentials)
		f.add(r.before(20) || r.before(22) && !preview, field.Forbidden(path, "this field is protected by the DualReplica feature gate"))
		f.add(platform == "openstack", field.Forbidden(path, "fencing is only supported on baremetal, external or none platforms"))
		for i, entry := range fencing.Credentials {
			f.add(slices.Contains([]string{entry.HostName, entry.Address, entry.Username, entry.Password}, ""),
				field.Required(path.Child("credentials").Index(i), "missing hostname, address, username or password"))
		}
	}
	pair := masters == 2 && c.Arbiter == nil
	f.add(pair && fenced != 2, field.Forbidden(path.Child("credentials"), "there should be exactly two fencing credentials to support the two node cluster"))
	f.add(!pair && fenced > 0, field.Forbidden(path.Child("credentials"), "there should not be any fencing credentials configured for a non dual replica control plane"))

	for i, p := range c.Compute {
		path := field.NewPath("compute").Index(i)
		f.add(p.Name != "worker", field.NotSupported(path.Child("name"), p.Name, []string{"worker"}))
		f.add(i > 0 && p.Name == c.Compute[0].Name, field.Duplicate(path.Child("name"), p.Name))
		f.invalid(*p.Replicas < 0, path.Child("replicas").String(), *p.Replicas, "number of replicas must not be negative")
	}
}

func (c *config) validateCapabilities(f *findings, r release) {
	if c.Capabilities == nil {
		return
	}
	known := strings.Fields(`Build CSISnapshot CloudControllerManager CloudCredential Console DeploymentConfig ImageRegistry Ingress
		Insights MachineAPI NodeTuning OperatorLifecycleManager Storage baremetal marketplace openshift-samples`)
	if !r.before(18) {
		known = append(known, "OperatorLifecycleManagerV1")
	}
	enabled := c.Capabilities.AdditionalEnabledCapabilities
	for i, name := range enabled {
		f.oneOf(fmt.Sprintf("capabilities.additionalEnabledCapabilities[%d]", i), name, known...)
	}
	const path = "additionalEnabledCapabilities"
	f.invalid(c.has("marketplace") && !c.has("OperatorLifecycleManager"), path, enabled, "the marketplace capability requires the OperatorLifecycleManager capability")
	f.invalid(c.Platform.BareMetal != nil && !c.has("baremetal"), path, enabled, "platform baremetal requires the baremetal capability")
	f.invalid(c.Platform.OpenStack != nil && !c.has("CloudCredential"), "capabilities", enabled, "disabling CloudCredential capability available only for baremetal platforms")
	f.invalid(!c.has("Ingress"), "capabilities", enabled, "the Ingress capability is required")
}
