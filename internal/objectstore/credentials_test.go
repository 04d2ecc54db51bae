package objectstore

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const cleanProfile = "[default]\naws_access_key_id = ID\naws_secret_access_key = hush/+=#\n"

var profileSpellings = []string{
	cleanProfile,
	"\ufeff" + strings.ReplaceAll(cleanProfile, "\n", "\r\n\r\n"),
	must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanProfile)),
	"AWS_ACCESS_KEY_ID=ID\nAWS_SECRET_ACCESS_KEY=hush/+=#",
	"#!/bin/sh\nexport AWS_ACCESS_KEY_ID='ID' # ours\n\texport AWS_SECRET_ACCESS_KEY=\"hush/+=#\"  \nAWS_SESSION_TOKEN=\n",
	"[profile backups] ; the only one\naws_access_key_id: ID\naws_secret_access_key: hush/+=#\ncredential_process = never run\n",
	"[other]\naws_access_key_id = A\naws_secret_access_key = B\n" + strings.Replace(cleanProfile, "default", "DEFAULT", 1),
}

func TestProfileSpellings(t *testing.T) {
	for _, text := range profileSpellings {
		if p, err := readProfile(File{"f", []byte(text)}, ""); err != nil || p != (profile{id: "ID", secret: "hush/+=#"}) {
			t.Errorf("%q gives %+v, %v", text, p, err)
		}
	}
}

func TestProfileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "f holds no credentials",
		"ID:hush":                          "f holds no credentials",
		"\nhush":                           "f:2: this is neither",
		`{"AccessKeyId": "hush"}`:          "f:1: this is neither",
		"aws_access_key_id = hush":         "f lacks aws_secret_access_key",
		"aws_secret_access_key = hush":     "f lacks aws_access_key_id",
		"aws_secret_access_key = “hush”":   "f:1: the value of aws_secret_access_key has",
		`aws_secret_access_key = "hush`:    "f:1: the value of aws_secret_access_key has",
		"[a]\nregion = a\n[b]\nregion = b": "several profiles",
		cleanProfile + "aws_access_key_id = hush2\n": "f:4: aws_access_key_id has another value",
	} {
		_, err := readProfile(File{"f", []byte(text)}, "")
		if wantError(t, err, want); strings.Contains(err.Error(), "hush") {
			t.Errorf("%v has a secret", err)
		}
	}
}

func TestLogin(t *testing.T) {
	home := t.TempDir()
	shared := home + "/.aws/credentials"
	check(t, os.Mkdir(home+"/.aws", 0o700))
	check(t, os.WriteFile(shared, []byte(cleanProfile+"[b]\naws_access_key_id=B\naws_secret_access_key=s\nregion=of-b\n"), 0o600))
	const keys = "AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=s "
	for _, c := range []struct{ file, env, want string }{
		{cleanProfile, keys + "AWS_PROFILE=b AWS_ENDPOINT_URL=e AWS_DEFAULT_REGION=r", `ID at "e" in "r"`},
		{cleanProfile + "endpoint_url=own\nregion=own", "AWS_ENDPOINT_URL=e AWS_REGION=r", `ID at "own" in "own"`},
		{"# nothing", keys, "holds no credentials"},
		{"", keys + "HOME=" + home + " AWS_ENDPOINT_URL=e AWS_ENDPOINT_URL_S3=s3", `ENV at "s3" in ""`},
		{"", "HOME=" + home, `ID at "" in ""`},
		{"", "AWS_PROFILE=b AWS_SHARED_CREDENTIALS_FILE=" + shared, `B at "" in "of-b"`},
		{"", "AWS_PROFILE=c HOME=" + home, "no credentials under [c]"},
		{"", "AWS_ACCESS_KEY_ID=ENV HOME=" + home, "set both"},
		{"", "AWS_SHARED_CREDENTIALS_FILE=" + home + "/absent", "cannot read the AWS_SHARED_CREDENTIALS_FILE file"},
		{"", "AWS_WEB_IDENTITY_TOKEN_FILE=t", "without AWS_ROLE_ARN"},
		{"", "HOME=" + t.TempDir(), errNoCredentials.Error()},
		{"", "", errNoCredentials.Error()},
	} {
		opts := S3Options{Getenv: variables(strings.Fields(c.env)...)}
		if c.file != "" {
			opts.Credentials = &File{"f", []byte(c.file)}
		}
		l, err := opts.login()
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s at %q in %q", must(l.credentials.GetWithContext(nil)).AccessKeyID, l.endpoint, l.region)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q with %q gives %s, and should %s", c.file, c.env, got, c.want)
		}
	}
}
