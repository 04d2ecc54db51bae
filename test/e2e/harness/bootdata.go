//go:build lab

package harness

import (
	"encoding/json"
	"net/http"
)

// BootData is what Nova has stored for a server's first boot.
type BootData struct {
	UserData []byte
	// MetaData has the fields of meta_data.json that follow from the server.
	MetaData []byte
}

// BootData reads that of the server with an ID. It asks as lab-admin, as Nova shows a member no user data.
func (p *Project) BootData(id string) BootData {
	p.t.Helper()
	var reply struct {
		Server struct {
			Name     string
			Metadata map[string]string
			HostName string `json:"OS-EXT-SRV-ATTR:hostname"`
			Zone     string `json:"OS-EXT-AZ:availability_zone"`
			UserData []byte `json:"OS-EXT-SRV-ATTR:user_data"`
		}
	}
	logIn(p.t, labAccount(p.t, "lab-admin")).Nova.Call(http.MethodGet, "servers/"+id, nil, &reply)
	s := reply.Server
	// novalocal is Nova's default dhcp_domain.
	metaData, err := json.Marshal(Fields{
		"uuid": id, "name": s.Name, "hostname": s.HostName + ".novalocal", "meta": s.Metadata,
		"availability_zone": s.Zone, "project_id": p.ID, "launch_index": 0, "devices": []string{},
	})
	check(p.t, err)
	return BootData{s.UserData, metaData}
}

// ConfigDrive returns, by path, the files of a volume that is to have the label config-2.
func (b BootData) ConfigDrive() map[string][]byte {
	return map[string][]byte{"openstack/latest/user_data": b.UserData, "openstack/latest/meta_data.json": b.MetaData}
}
