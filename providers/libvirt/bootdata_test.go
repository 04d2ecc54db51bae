package libvirt

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/schema"
)

// The names of these volumes, and the nonce's place in the mark, are on people's hosts.
func TestPlanctlsOwnDisksComeLastAndAreNotTheUsers(t *testing.T) {
	s := newFixture(t, `nodes: ctlplane: disks: [{name: "data", sizeGiB: 1}]`)
	r := s.expand()["node edge-ctlplane-0"]
	r.Mark.Nonce = "n1"
	m := newMark(r.Mark, "default")
	m.Instance = "b1"
	d := &domain{Domain: *r.Spec.(*nodeSpec).definition(m, "/pool", schema.BootCloudInit), mark: m}
	d.files = filesOf(nil, &d.Domain)

	var got []string
	for _, disk := range d.Devices.Disks {
		got = append(got, fmt.Sprintf("%s %s %q %s read-only:%t helper:%t",
			disk.Target.Dev, disk.Driver.Type, disk.Serial, path.Base(disk.Source.File.File), disk.ReadOnly != nil, isHelperDisk(disk)))
	}
	want := []string{
		`vda qcow2 "root" edge-ctlplane-0.root.b1.a6a318f1c23e.qcow2 read-only:false helper:false`,
		`vdb qcow2 "data" edge-ctlplane-0.data.b1.a6a318f1c23e.qcow2 read-only:false helper:false`,
		`vdc raw "" edge-ctlplane-0.no_cloud.b1.a6a318f1c23e.iso read-only:true helper:true`,
		`vdd raw "planctl-report" edge-ctlplane-0.join_report.b1.a6a318f1c23e.raw read-only:false helper:true`,
	}
	if diff := cmp.Diff(want, got); diff != "" || d.SysInfo != nil {
		t.Errorf("fw_cfg has %v, and the disks are (-want +got):\n%s", d.SysInfo, diff)
	}
	if own := d.ownDisks(); !slices.Equal(own, []string{"data"}) {
		t.Errorf("a delete is said to lose %q", own)
	}
	if !strings.Contains(m.element(), ` nonce="n1"`) || m.owner().Nonce != "n1" {
		t.Errorf("the mark is %s", m.element())
	}
}
