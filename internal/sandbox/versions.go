package sandbox

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	novaMaxMicro   = 93
	cinderMaxMicro = 70
)

func (c *Cloud) maxNovaMicro() int { return cmp.Or(c.opts.Quirks.MaxMicroversion, novaMaxMicro) }

// version is an entry of a discovery document.
type version struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Max    string `json:"version,omitempty"`
	Min    string `json:"min_version,omitempty"`
	Links  []link `json:"links"`
}

func routeVersions(r router) {
	for _, api := range []struct {
		service, path, id string
		rootStatus        int
	}{
		{Identity, "v3", "v3.14", 300}, {Compute, "v2.1", "v2.1", 200}, {Network, "v2.0", "v2.0", 200},
		{Volume, "v3", "v3.0", 300}, {Image, "v2", "v2.15", 300}, {LoadBalancer, "v2", "v2.26", 200}, {DNS, "v2", "v2", 200},
	} {
		root := "/" + api.service
		describe := func(q *call) version {
			v := version{ID: api.id, Status: "CURRENT", Links: q.selfLink(root + "/" + api.path + "/")}
			switch api.service {
			case Identity:
				v.Status = "stable"
			case Compute:
				v.Min, v.Max = "2.1", fmt.Sprint("2.", q.maxNovaMicro())
			case Volume:
				v.Min, v.Max = "3.0", fmt.Sprint("3.", cinderMaxMicro)
			}
			return v
		}
		all := func(q *call) (any, error) {
			if api.service == Identity {
				return object{"versions": object{"values": []version{describe(q)}}}, nil
			}
			return object{"versions": []version{describe(q)}}, nil
		}
		one := func(q *call) (any, error) { return object{"version": describe(q)}, nil }
		for _, end := range []string{"", "/{$}"} {
			r.open("GET "+root+end, api.rootStatus, all)
			switch api.service {
			case Identity, Compute:
				r.open("GET "+root+"/"+api.path+end, 200, one)
			case Volume:
				r.open("GET "+root+"/"+api.path+end, 200, all)
			}
		}
	}
}

// negotiate settles the microversion of a request to Nova or Cinder.
func (q *call) negotiate() error {
	var major, lowest, highest int
	switch q.service {
	case Compute:
		major, lowest, highest = 2, 1, q.maxNovaMicro()
	case Volume:
		major, lowest, highest = 3, 0, cinderMaxMicro
	default:
		return nil
	}
	asked, ok := strings.CutPrefix(q.request.Header.Get("OpenStack-API-Version"), q.service+" ")
	if !ok {
		asked = q.request.Header.Get("X-OpenStack-Nova-API-Version")
	}
	askedMajor := major
	switch asked {
	case "":
		q.micro = lowest
	case "latest":
		q.micro = highest
	default:
		if _, err := fmt.Sscanf(asked, "%d.%d", &askedMajor, &q.micro); err != nil {
			return fail(400, "API Version String %s is of invalid format. Must be of format MajorNum.MinorNum.", asked)
		}
	}
	if askedMajor != major || q.micro < lowest || q.micro > highest {
		return fail(406, "Version %s is not supported by the API. Minimum is %d.%d and maximum is %d.%d.",
			asked, major, lowest, major, highest)
	}
	q.out.header.Set("OpenStack-API-Version", fmt.Sprintf("%s %d.%d", q.service, major, q.micro))
	return nil
}
