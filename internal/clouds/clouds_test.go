package clouds

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const secret = "s3cr3t"

type table = map[string]string

// setup writes files into a new working folder, and gives an Env that searches only there.
func setup(t *testing.T, files, variables table) Env {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Env{dirs: []string{".", "etc"}, lookup: func(name string) string { return variables[name] }}
}

// login describes a cloud by the request that Keystone would get.
func login(t *testing.T, c Cloud) string {
	t.Helper()
	scope, err := c.Auth.ToTokenV3ScopeMap()
	if err != nil {
		t.Fatal(err)
	}
	body, err := c.Auth.ToTokenV3CreateMap(scope)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(body["auth"])
	return fmt.Sprintf("%s region=%s %s reauth=%t %s", c.Auth.IdentityEndpoint, c.Endpoint.Region,
		c.Endpoint.Availability, c.Auth.AllowReauth, strings.ReplaceAll(string(text), `"`, ""))
}

const plain = `clouds:
  a:
    auth:
      auth_url: https://a.test/v3
      username: u
      password: s3cr3t
      project_name: p
`

func withAuth(keys string) table {
	return table{"clouds.yaml": "clouds: {a: {auth: {auth_url: 'https://a.test/v3', " + keys + "}}}"}
}

func edited(old, text string) table {
	return table{"clouds.yaml": strings.Replace(plain, old, text, 1)}
}

func plus(lines string) table { return table{"clouds.yaml": plain + lines} }

const regions = `    regions:
    - one
    - {name: two, values: {interface: internalURL, auth: {auth_url: "https://{region_name}.test"}}}
`

var openrc = table{"OS_AUTH_URL": "https://env.test\r", "OS_USERNAME": "e", "OS_PASSWORD": "pw", "OS_TENANT_NAME": "t", "OS_REGION_NAME": "r"}

func TestLoad(t *testing.T) {
	for name, test := range map[string]struct {
		files, variables    table
		cloud, region, want string
	}{
		"two domains": {files: plus("      user_domain_name: people\n      project_domain_id: work\n"),
			want: "{domain:{name:people},name:u,password:s3cr3t}}},scope:{project:{domain:{id:work},name:p}}"},
		"the user's domain is not the project's": {files: plus("      user_domain_name: people\n"), want: "project:{domain:{id:default}"},
		"one domain for both": {files: plus("      domain_name: d\n"),
			want: "{domain:{name:d},name:u,password:s3cr3t}}},scope:{project:{domain:{name:d},name:p}}"},
		"as Horizon writes it": {files: plus("      project_id: 0012\n      user_domain_name: Default\n"), want: "scope:{project:{id:0012}}"},
		"user by ID":           {files: plus("      user_id: 7\n      user_domain_name: d\n"), want: "user:{id:7,password:s3cr3t}"},
		"a password like null": {files: edited(secret, `"null"`), want: "password:null"},
		"application credential": {files: withAuth("application_credential_id: i, application_credential_secret: s, username: u, project_name: p"),
			want: "reauth=true {identity:{application_credential:{id:i,secret:s},methods:[application_credential]}}"},
		"application credential by name": {files: withAuth("application_credential_name: n, application_credential_secret: s, user_id: u"), want: "{name:n,secret:s,user:{id:u}}"},
		"token":                          {files: withAuth("token: t, username: u"), want: "reauth=false {identity:{methods:[token],token:{id:t}}}"},
		"first region":                   {files: plus(regions), want: "https://a.test/v3 region=one public"},
		"values of a region":             {files: plus(regions), region: "two", want: "https://two.test region=two internal"},
		"anchors":                        {files: table{"clouds.yaml": "x: &x {auth_url: 'http://x.test', username: u, password: p}\nclouds: {a: {auth: {<<: *x, username: v}}}"}, want: "name:v,password:p"},
		"profile, then secure.yaml": {files: table{
			"clouds.yaml":            "clouds: {a: {profile: v, auth: {username: u, password: old}}}",
			"etc/secure.yml":         "clouds: {a: {auth: {password: new}}}",
			"etc/clouds-public.yaml": "public-clouds: {v: {regions: [r], auth: {auth_url: 'https://v.test', username: x}}}",
		}, want: "https://v.test region=r public reauth=true {identity:{methods:[password],password:{user:{domain:{id:default},name:u,password:new}}}}"},
		"only the first file":            {files: table{"clouds.yaml": plain, "etc/clouds.yaml": "{"}, want: "https://a.test"},
		"a named file":                   {files: table{"clouds.yaml": "{", "my": plain}, variables: table{"OS_CLIENT_CONFIG_FILE": "my"}, want: "https://a.test"},
		"variables":                      {files: plus(""), variables: openrc, want: "https://env.test region=r public reauth=true {identity:{methods:[password],password:{user:{domain:{id:default},name:e,password:pw}}},scope:{project:{domain:{id:default},name:t}}}"},
		"a name overrides the variables": {files: plus(""), variables: openrc, cloud: "a", want: "https://a.test/v3 region= public"},
		"OS_CLOUD with OS_PASSWORD":      {files: withAuth("username: u"), variables: table{"OS_CLOUD": "a", "OS_PASSWORD": "pw"}, want: "password:pw"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, err := Load(setup(t, test.files, test.variables), test.cloud, test.region)
			if err != nil {
				t.Fatal(err)
			}
			if got := login(t, cloud); !strings.Contains(got, test.want) {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestErrorsNameThePlaceAndNoSecret(t *testing.T) {
	for name, test := range map[string]struct {
		files, variables    table
		cloud, region, want string
	}{
		"no file":                  {cloud: "a", want: "found no clouds.yaml in ., etc"},
		"a missing named file":     {files: plus(""), variables: table{"OS_CLIENT_CONFIG_FILE": "my"}, want: "open my"},
		"unknown cloud":            {files: plus("  b: {}\n"), cloud: "c", want: `clouds.yaml: no cloud "c"; the clouds there are a, b`},
		"several clouds":           {files: plus("  b: {}\n"), want: "the clouds there are a, b"},
		"unknown region":           {files: plus(regions), region: "x", want: "its regions are one, two"},
		"regions in region_name":   {files: plus("    region_name: a,b\n"), want: "clouds.yaml:8: region_name takes one"},
		"unknown profile":          {files: table{"clouds.yaml": "clouds: {a: {profile: v}}"}, want: `clouds.yaml:1: no clouds-public.yaml defines the profile "v"`},
		"another cloud's password": {files: withAuth("username: u"), variables: table{"OS_PASSWORD": secret}, cloud: "a", want: `cloud "a" has no password`},
		"half an openrc":           {variables: table{"OS_AUTH_URL": "https://a.test", "OS_PASSWORD": secret}, want: "not OS_USERNAME or OS_USER_ID"},
		"broken secure.yaml":       {files: table{"clouds.yaml": plain, "secure.yaml": "clouds:\n  a\n    password: s3cr3t"}, want: "secure.yaml:3: invalid YAML"},
		"password like an alias":   {files: edited(secret, "*"+secret), want: "clouds.yaml:6: a value that starts with *"},
		"password like a tag":      {files: edited(secret, "!"+secret), want: "clouds.yaml:6: password must be plain"},
		"password like an anchor":  {files: edited(secret, "&"+secret), want: "clouds.yaml:6: password must be plain"},
		"password like a list":     {files: edited(secret, "["+secret+"]"), want: "clouds.yaml:6: password must be plain"},
		"auth is text":             {files: table{"clouds.yaml": "clouds:\n a:\n  auth:\n   password:s3cr3t"}, want: `clouds.yaml:4: "auth" must hold`},
		"two files joined":         {files: plus(plain), want: "clouds.yaml:8: repeats the key of line 1"},
		"two documents":            {files: plus("---\n" + plain), want: "clouds.yaml:8: a second YAML document"},
		"password in the URL":      {files: edited("https://", "https://u:s3cr3t@"), want: "clouds.yaml:4: auth_url must look like"},
		"single sign-on":           {files: plus("    auth_type: v3oidcpassword\n"), want: "clouds.yaml:8: auth_type must be"},
		"verify is a path":         {files: plus("    verify: ca.pem\n"), want: "clouds.yaml:8: verify must be true or false"},
		"missing CA":               {files: plus("    cacert: ca.pem\n"), want: "clouds.yaml:8: open ca.pem"},
		"CA is not PEM":            {files: plus("    cacert: clouds.yaml\n"), want: "holds no PEM certificate"},
		"a key in place of a path": {files: plus("    cert: -----BEGIN s3cr3t\n"), want: "not its content"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(setup(t, test.files, test.variables), test.cloud, test.region)
			if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), secret) {
				t.Errorf("got  %v\nwant %s", err, test.want)
			}
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	read := func(text string) string {
		cloud, err := Load(FromYAML([]byte(text)), "a", "")
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return login(t, cloud)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n\r\n"),
		utf16,
		"---\n" + plain + "---\n",
		strings.NewReplacer("clouds", "Clouds", "auth_url", "Auth-URL", "project_name", "tenant_name").Replace(plain),
	} {
		if got, want := read(text), read(plain); got != want {
			t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestOnlySystemReadsTheUsersOwn(t *testing.T) {
	setup(t, table{"only.yaml": plain, ".config/openstack/clouds.yaml": plain, "secure.yaml": "clouds: {a: {auth: {password: mine}}}"}, nil)
	home, _ := os.Getwd()
	for name, value := range (table{"HOME": home, "XDG_CONFIG_HOME": "", "OS_CLIENT_CONFIG_FILE": "", "OS_CLIENT_SECURE_FILE": "", "OS_CLOUD": "a", "OS_REGION_NAME": "mine"}) {
		t.Setenv(name, value)
	}
	if cloud, err := Load(System(), "", ""); err != nil || strings.Count(login(t, cloud), "mine") != 2 {
		t.Errorf("System missed the user's password or region: %v", err)
	}
	if cloud, err := Load(FromFile("only.yaml"), "a", ""); err != nil || strings.Contains(login(t, cloud), "mine") {
		t.Errorf("FromFile read more than its file: %v", err)
	}
	if _, err := Load(Env{}, "a", ""); err == nil {
		t.Error("the zero Env found a cloud")
	}
}

func TestACloudPrintsWithoutItsPassword(t *testing.T) {
	cloud, err := Load(FromYAML([]byte(plain)), "", "")
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v", cloud, &cloud)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "cloud", cloud)
	if err != nil || strings.Contains(out.String(), secret) {
		t.Error(err, out.String())
	}
}
