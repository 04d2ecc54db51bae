package harness

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// A Project is a project in the lab that only one test uses, so that every change in it
// is that test's. Its Account is a plain member.
type Project struct {
	Account
	ID, Name, Password string
	// User is the ID of the member.
	User string
	// Tap lies between planctl and the lab. The Account's calls do not pass it.
	Tap *Tap

	t *testing.T
}

// NewProject makes a project and its member, through the cloud lab-admin.
func NewProject(t *testing.T) *Project {
	t.Helper()
	auth := labAccount(t, "lab-admin")
	admin := logIn(t, auth)

	p := &Project{t: t, Name: "e2e-" + strings.ToLower(rand.Text()[:8]), Password: rand.Text()}
	p.ID = admin.Keystone.Create("project", Fields{"name": p.Name, "domain_id": "default"})
	t.Cleanup(func() { admin.Keystone.Delete("projects/" + p.ID) })
	user := admin.Keystone.Create("user", Fields{"name": p.Name, "domain_id": "default", "password": p.Password})
	p.User = user
	t.Cleanup(func() { admin.Keystone.Delete("users/" + user) })
	for _, role := range []string{"member", "load-balancer_member"} {
		admin.Keystone.Call(http.MethodPut, "projects/"+p.ID+"/users/"+user+"/roles/"+admin.Keystone.ID("roles", role), nil, nil)
	}
	admin.Nova.Call(http.MethodPut, "os-quota-sets/"+p.ID,
		Fields{"quota_set": Fields{"instances": 100, "cores": 800, "ram": 1_638_400, "server_groups": 100, "server_group_members": 100}}, nil)
	admin.Cinder.Call(http.MethodPut, "os-quota-sets/"+p.ID, Fields{"quota_set": Fields{"volumes": 100, "gigabytes": 12_000}}, nil)
	admin.Neutron.Call(http.MethodPut, "quotas/"+p.ID, Fields{"quota": Fields{"security_group": 100, "security_group_rule": 2000}}, nil)

	p.Account = logIn(t, gophercloud.AuthOptions{IdentityEndpoint: auth.IdentityEndpoint, UserID: user, Password: p.Password, TenantID: p.ID})
	t.Cleanup(func() {
		p.empty()
		// Only an administrator can delete the group "default". Listing it makes it again.
		for _, group := range p.list(securityGroups) {
			admin.Neutron.Delete(securityGroups.path + "/" + group.ID)
		}
	})
	p.Tap = newTap(t, auth.IdentityEndpoint)
	return p
}

// AddUser gives the project another user with some roles. It returns the user's ID, and a clouds.yaml in which "lab" is that user.
func (p *Project) AddUser(roles ...string) (id, cloudsFile string) {
	p.t.Helper()
	admin := logIn(p.t, labAccount(p.t, "lab-admin"))
	other := Project{ID: p.ID, Name: "e2e-" + strings.ToLower(rand.Text()[:8])}
	id = admin.Keystone.Create("user", Fields{"name": other.Name, "domain_id": "default", "password": p.Password})
	p.t.Cleanup(func() { admin.Keystone.Delete("users/" + id) })
	for _, role := range roles {
		admin.Keystone.Call(http.MethodPut, "projects/"+p.ID+"/users/"+id+"/roles/"+admin.Keystone.ID("roles", role), nil, nil)
	}
	return id, NewShell(p.t).Write("clouds.yaml", "clouds:\n"+other.Cloud("lab", p.Tap.AuthURL, p.Password))
}

// SandboxProject runs planctl's sandbox, and returns its project. It needs no lab.
func SandboxProject(t *testing.T) *Project {
	t.Helper()
	shell := NewShell(t)
	file := filepath.Join(shell.Dir, "clouds.yaml")
	shell.start(regexp.MustCompile(`is at http://(\S+)\. `), binary, "sandbox", "--clouds-file", file)
	auth, _, _, err := clouds.Parse(clouds.WithLocations(file), clouds.WithCloudName("sandbox"))
	check(t, err)
	p := &Project{t: t, Name: auth.Username, Password: auth.Password, Account: logIn(t, auth), Tap: newTap(t, auth.IdentityEndpoint)}
	token, ok := p.Keystone.client.GetAuthResult().(tokens.CreateResult)
	project, err := token.ExtractProject()
	if !ok || err != nil {
		t.Fatalf("the sandbox's token names no project: %v", err)
	}
	p.ID = project.ID
	return p
}

// SmallProject returns the lab's own project lab-small, and a shell that has the lab's clouds.
// It has no Tap, and what a test makes in it stays.
func SmallProject(t *testing.T) (*Project, *Shell) {
	t.Helper()
	p := &Project{t: t, Name: "lab-small", Account: logIn(t, labAccount(t, "lab-small"))}
	p.ID = logIn(t, labAccount(t, "lab-admin")).Keystone.ID("projects", p.Name)
	return p, NewShell(t, "OS_CLIENT_CONFIG_FILE="+labClouds())
}

func labClouds() string {
	return cmp.Or(os.Getenv("OS_CLIENT_CONFIG_FILE"), "/tmp/openstack-lab/clouds.yaml")
}

func labAccount(t *testing.T, cloud string) gophercloud.AuthOptions {
	t.Helper()
	auth, _, _, err := clouds.Parse(clouds.WithLocations(labClouds()), clouds.WithCloudName(cloud))
	if err != nil {
		t.Fatalf("no OpenStack lab; start it with test/lab/openstack/lab.sh up: %v", err)
	}
	return auth
}

// Cloud returns an entry of clouds.yaml for the project's member.
func (p *Project) Cloud(name, authURL, password string) string {
	return fmt.Sprintf("  %s:\n    auth: {auth_url: %q, username: %q, password: %q, project_id: %q, user_domain_id: default}\n",
		name, authURL, p.Name, password, p.ID)
}

// Shell returns a shell in which the cloud "lab" is this project. More clouds come from Cloud.
func (p *Project) Shell(more ...string) *Shell {
	p.t.Helper()
	entries := p.Cloud("lab", p.Tap.AuthURL, p.Password) + strings.Join(more, "")
	return NewShell(p.t, "OS_CLIENT_CONFIG_FILE="+NewShell(p.t).Write("clouds.yaml", "clouds:\n"+entries))
}

// AddImage uploads a private image, and returns its ID.
func (p *Project) AddImage(name string) string {
	p.t.Helper()
	var image struct{ ID string }
	p.Glance.Call(http.MethodPost, "images", Fields{"name": name, "disk_format": "raw", "container_format": "bare"}, &image)
	check(p.t, p.Glance.request(http.MethodPut, "images/"+image.ID+"/file", gophercloud.RequestOpts{
		RawBody: strings.NewReader(name), MoreHeaders: map[string]string{"Content-Type": "application/octet-stream"},
	}))
	return image.ID
}
