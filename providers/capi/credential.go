package capi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
)

// Keystone tells a credential's secret once. It stays in memory until the Secret has it, and a
// credential whose secret a kill has lost is deleted and made anew.

// What a Secret says of its content, so that no listing has to carry that.
const (
	annotationCredential = "planctl/credential"
	annotationUser       = "planctl/user"
	annotationInterface  = "planctl/interface"
)

type (
	credentialSpec struct{ roles []openstack.Role }
	secretSpec     struct{ namespace string }
)

func (credentialSpec) Kind() providers.Kind { return kindCredential }
func (secretSpec) Kind() providers.Kind     { return kindSecret }

func credentialKey(cluster string) providers.Key {
	return providers.Key{Kind: kindCredential, Name: cluster}
}

func secretKey(cluster string) providers.Key {
	return providers.Key{Kind: kindSecret, Name: cluster + "-cloud-credentials"}
}

const credentialFormat = "planctl/1 "

// credentialMark starts a credential's description, and the cluster's name ends it.
func (inv *inventory) credentialMark() string {
	return credentialFormat + inv.place() + " " + inv.owner("")
}

func (inv *inventory) clusterOf(credential openstack.Credential) (name string, ours bool) {
	return strings.CutPrefix(credential.Description, inv.credentialMark())
}

// otherUser returns the user whose credential the cluster has, unless that is the one logged in.
func (inv *inventory) otherUser(c *cluster) string {
	if c.secret == nil || c.secret.Annotations[annotationUser] == inv.account.User {
		return ""
	}
	return c.secret.Annotations[annotationUser]
}

// credentialInUse returns the key of the user's credential, unless the Secret holds another.
func (c *cluster) credentialInUse() []providers.Key {
	if c.credential != nil && c.secret != nil && c.secret.Annotations[annotationCredential] != c.credential.ID {
		return nil
	}
	return []providers.Key{credentialKey(c.name)}
}

func secretObject(c *cluster) providers.Object {
	annotations := c.secret.Annotations
	return providers.Object{
		Key: secretKey(c.name), ID: string(c.secret.UID), Parent: c.secret.Namespace, Phase: providers.Ready,
		Created: c.secret.CreationTimestamp.UTC(), Needs: c.credentialInUse(),
		Fields: []providers.Field{{Name: "credential", Value: annotations[annotationCredential]}, {Name: "credentialInterface", Value: annotations[annotationInterface]}},
	}
}

// expandCredential returns the Secret and, unless another user has made it, the credential.
func (inv *inventory) expandCredential(c *cluster, mark providers.Mark) []providers.Resource {
	secret := providers.Resource{
		Key: secretKey(c.name), Mark: mark, Summary: "holds the credential", Spec: secretSpec{inv.namespaceOf(c)},
		Fields: []providers.Field{{Name: "credentialInterface", Value: inv.plan.CredentialInterface, Effect: providers.InPlace}},
	}
	if inv.otherUser(c) != "" {
		return []providers.Resource{secret}
	}
	roles, fault := inv.credentialRoles()
	credential := providers.Resource{
		Key: credentialKey(c.name), Mark: mark, Spec: credentialSpec{roles}, Fault: fault,
		Summary: "the cluster's own application credential",
	}
	id := "a new one"
	switch {
	case c.credential == nil:
	case slices.Contains(inv.freshIDs, c.credential.ID), c.secret != nil && c.secret.Annotations[annotationCredential] == c.credential.ID:
		id = c.credential.ID
	default:
		credential.Unusable = "no Secret holds it"
	}
	secret.Needs = []providers.Key{credential.Key}
	secret.Fields = append(secret.Fields, providers.Field{Name: "credential", Value: id, Effect: providers.InPlace})
	return []providers.Resource{credential, secret}
}

func (s session) createCredential(ctx context.Context, cluster string, spec credentialSpec) (providers.Object, error) {
	if len(spec.roles) == 0 {
		return providers.Object{}, refusal("a credential without roles would get all of the user's")
	}
	// Keystone refuses a second of the same name.
	name := fmt.Sprintf("planctl-%s-%s-%s", s.fleet, cluster, shortHash(s.place(), s.owner(cluster)))
	credential, err := s.project.CreateCredential(ctx, openstack.Credential{Name: name, Description: s.credentialMark() + cluster, Roles: spec.roles})
	if err != nil {
		return providers.Object{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fresh[credential.ID] = credential.Secret
	return providers.Object{ID: credential.ID}, nil
}

type cloudsFile struct {
	Clouds struct {
		OpenStack cloudEntry `json:"openstack"`
	} `json:"clouds"`
}

type cloudEntry struct {
	AuthType string `json:"auth_type"`
	Auth     struct {
		URL    string `json:"auth_url"`
		ID     string `json:"application_credential_id"`
		Secret string `json:"application_credential_secret"`
	} `json:"auth"`
	Region          string `json:"region_name,omitempty"`
	Interface       string `json:"interface"`
	IdentityVersion int    `json:"identity_api_version"`
	Verify          bool   `json:"verify"`
}

// fill writes a Secret's content and annotations. It keeps the credential there unless this process has made another.
func (s session) fill(into *corev1.Secret, credential string) (err error) {
	var file cloudsFile
	if yaml.Unmarshal(into.Data["clouds.yaml"], &file) != nil {
		return refusal("its clouds.yaml is damaged: delete the Secret, and a new one is made")
	}
	s.mu.Lock()
	fresh := s.fresh[credential]
	s.mu.Unlock()
	if into.Data == nil {
		into.Data = map[string][]byte{}
	}
	if into.Annotations == nil {
		into.Annotations = map[string]string{}
	}
	entry, annotations := &file.Clouds.OpenStack, into.Annotations
	if fresh != "" {
		entry.Auth.URL, entry.Auth.ID, entry.Auth.Secret = s.account.AuthURL, credential, fresh
		entry.AuthType, entry.Region, entry.IdentityVersion, entry.Verify = "v3applicationcredential", s.account.Region, 3, !s.account.Insecure
		annotations[annotationCredential], annotations[annotationUser] = credential, s.account.User
		into.Data["cacert"], err = s.authorities()
		if err != nil {
			return refused{err}
		}
		if into.Data["cacert"] == nil {
			delete(into.Data, "cacert")
		}
	} else if entry.Auth.Secret == "" {
		return refusal("the credential's secret is not known")
	}
	entry.Interface, annotations[annotationInterface] = s.site.CredentialInterface, s.site.CredentialInterface
	into.Data["clouds.yaml"], err = yaml.Marshal(file)
	return err
}

// authorities returns the certificates for a cluster to trust. Without any, the chart's add-ons verify nothing.
func (s session) authorities() ([]byte, error) {
	if s.account.CA != nil || s.account.Insecure || strings.HasPrefix(s.account.AuthURL, "http:") {
		return s.account.CA, nil
	}
	for _, path := range []string{os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"} {
		if bundle, err := os.ReadFile(path); err == nil {
			return bundle, nil
		}
	}
	return nil, errors.New("this machine has no bundle of certificates to hand to the cluster: give the cloud a cacert in clouds.yaml")
}

func (s session) createSecret(ctx context.Context, resource providers.Resource, spec secretSpec, needs providers.Needs) (providers.Object, error) {
	cluster := resource.Mark.Cluster
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: resource.Name, Namespace: spec.namespace, Labels: map[string]string{labelFleet: s.fleet, labelCluster: cluster},
	}}
	uid, err := s.store(ctx, secret, needs[credentialKey(cluster)].ID)
	return providers.Object{ID: uid, Parent: spec.namespace}, err
}

func (s session) updateSecret(ctx context.Context, object providers.Object, needs providers.Needs) error {
	secret, err := s.findSecret(ctx, object.Parent, object.Name)
	if secret == nil || string(secret.UID) != object.ID {
		return err
	}
	_, err = s.store(ctx, secret, needs[credentialKey(object.Mark.Cluster)].ID)
	return err
}

// store fills a Secret and writes it. One that was not read from the server is created.
func (s session) store(ctx context.Context, secret *corev1.Secret, credential string) (uid string, err error) {
	if err := s.fill(secret, credential); err != nil {
		return "", err
	}
	if credential != "" {
		if err := s.annotateCredential(ctx, secret.Namespace, credential); err != nil {
			return "", refused{err}
		}
	}
	if secret.UID == "" {
		secret, err = s.core.Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	} else {
		// An update would drop the fields that this client does not know.
		secret, err = s.patchSecret(ctx, secret.ObjectMeta, patchOp{"add", "/metadata/annotations", secret.Annotations}, patchOp{"add", "/data", secret.Data})
	}
	if rejected(err) {
		return "", refused{s.explain(err)}
	}
	if err != nil {
		return "", s.explain(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.fresh, credential)
	return string(secret.UID), nil
}

// deleteSecret asks once more, as without the Secret Cluster API could never remove the VMs.
func (s session) deleteSecret(ctx context.Context, object providers.Object) error {
	if remains, _, err := s.findRelease(ctx, object.Parent, object.Mark.Cluster); err != nil {
		return err
	} else if remains {
		return refusal("a release or Cluster named %s in %s may still use it", object.Mark.Cluster, object.Parent)
	}
	return s.remove(ctx, secrets, metav1.ObjectMeta{Namespace: object.Parent, Name: object.Name, UID: types.UID(object.ID)})
}
