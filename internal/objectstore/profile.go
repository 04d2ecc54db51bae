package objectstore

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A profile is one section of a credentials file.
type profile struct{ id, secret, token, endpoint, region string }

const defaultProfile = "default"

// field returns where the value of a key goes, or nil if it is for another program.
func (p *profile) field(key string) *string {
	switch strings.TrimPrefix(strings.ToLower(key), "aws_") {
	case "access_key_id":
		return &p.id
	case "secret_access_key":
		return &p.secret
	case "session_token":
		return &p.token
	case "endpoint_url", "endpoint_url_s3":
		return &p.endpoint
	case "region", "default_region":
		return &p.region
	}
	return nil
}

var (
	sectionLine = regexp.MustCompile(`^\[\s*(?:profile\s+)?([^\]]*?)\s*\]\s*(?:[#;].*)?$`)
	settingLine = regexp.MustCompile(`^(?:export\s+)?([\w.-]+)\s*[=:]\s*(.*)$`)
	// oneWord is a value, which may have quotes around it and a comment after it.
	oneWord  = regexp.MustCompile(`^(?:"([!#-~]*)"|'([!-&(-~]*)'|([!#-&(-~][!-~]*)?)(?:\s+[#;].*)?$`)
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// text returns the content as UTF-8, with plain line ends.
func (f File) text() string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), f.Content) // What it cannot decode, it replaces.
	return lineEnds.Replace(string(text))
}

// readProfile reads AWS's shared credentials file, or lines that set its variables. Without a name it
// takes the only profile, or else the default one. Its errors quote nothing of the file.
func readProfile(file File, name string) (profile, error) {
	profiles, err := readProfiles(file)
	if err != nil {
		return profile{}, err
	}
	names := slices.Collect(maps.Keys(profiles))
	switch {
	case len(names) == 0:
		return profile{}, fmt.Errorf("%s holds no credentials: %s", file.Name, wantedLines)
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "" && profiles[defaultProfile] == nil:
		return profile{}, fmt.Errorf("%s has several profiles, and none is [default]: keep one", file.Name)
	case name == "":
		name = defaultProfile
	case profiles[name] == nil:
		return profile{}, fmt.Errorf("%s has no credentials under [%s]: add them, or set AWS_PROFILE to a profile that it has", file.Name, name)
	}
	switch p := *profiles[name]; {
	case p.id == "":
		return profile{}, fmt.Errorf("%s lacks aws_access_key_id: %s", file.Name, wantedLines)
	case p.secret == "":
		return profile{}, fmt.Errorf("%s lacks aws_secret_access_key: %s", file.Name, wantedLines)
	default:
		return p, nil
	}
}

const wantedLines = "write the lines aws_access_key_id = ID and aws_secret_access_key = KEY"

func readProfiles(file File) (map[string]*profile, error) {
	profiles, section := map[string]*profile{}, defaultProfile
	for i, line := range strings.Split(file.text(), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if match := sectionLine.FindStringSubmatch(line); match != nil {
			if section = match[1]; strings.EqualFold(section, defaultProfile) {
				section = defaultProfile
			}
			continue
		}
		match := settingLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("%s:%d: this is neither KEY = VALUE nor [PROFILE]: %s", file.Name, i+1, wantedLines)
		}
		p := profiles[section]
		if p == nil {
			p = new(profile)
		}
		field := p.field(match[1])
		if field == nil {
			continue
		}
		word := oneWord.FindStringSubmatch(match[2])
		if word == nil {
			return nil, fmt.Errorf("%s:%d: the value of %s has a space, an open quote or a letter that is not ASCII: copy it again", file.Name, i+1, match[1])
		}
		value := word[1] + word[2] + word[3]
		if *field != "" && *field != value {
			return nil, fmt.Errorf("%s:%d: %s has another value above: keep one", file.Name, i+1, match[1])
		}
		*field, profiles[section] = value, p
	}
	return profiles, nil
}
