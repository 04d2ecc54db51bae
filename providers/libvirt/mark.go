package libvirt

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// markSpace is the XML namespace of a mark, and markPrefix what it is called in a document.
const (
	markSpace  = "urn:planctl:mark"
	markPrefix = "planctl"
)

// A mark is planctl's element in the metadata of a domain or a network. It is a stored
// format: attributes are added, never changed.
type mark struct {
	XMLName xml.Name `xml:"mark"`
	Version int      `xml:"version,attr"`
	Fleet   string   `xml:"fleet,attr"`
	Cluster string   `xml:"cluster,attr"`
	// Pool tells apart the sites of one host.
	Pool string `xml:"pool,attr"`

	// The rest is a domain's.
	Set  string      `xml:"set,attr,omitempty"`
	Node string      `xml:"node,attr,omitempty"`
	Role schema.Role `xml:"role,attr,omitempty"`
	// Instance tells a VM from the earlier ones of its name, which had the same UUID.
	Instance string `xml:"birth,attr,omitempty"`
	Created  stamp  `xml:"created,attr,omitempty"`
	Nonce    string `xml:"nonce,attr,omitempty"`
	InfraID  string `xml:"infraID,attr,omitempty"`
	RootGiB  int    `xml:"rootGiB,attr,omitempty"`
	// ImageGiB is the size of the image that the root disk lies on, and DisksGiB that of the further disks that go with the VM.
	ImageGiB int `xml:"imageGiB,attr,omitempty"`
	DisksGiB int `xml:"disksGiB,attr,omitempty"`
	// Step is what planctl has begun, Changed when it did, and Asked when it last asked for a shutdown.
	Step    step         `xml:"step,attr,omitempty"`
	Changed stamp        `xml:"changed,attr,omitempty"`
	Asked   stamp        `xml:"asked,attr,omitempty"`
	Inputs  []markInput  `xml:"input"`
	Needs   []markNeed   `xml:"needs"`
	Members *markMembers `xml:"members"`

	// Adopted and UUID are an adopted domain's own, and Disks the volumes that go with it.
	Adopted string     `xml:"adopted,attr,omitempty"`
	UUID    string     `xml:"uuid,attr,omitempty"`
	Disks   []markDisk `xml:"disk"`
}

// markMembers is what an lb node's boot data says of its members. An older or adopted node has none.
type markMembers struct {
	// Domain is the plan's dns.domain, where DNS outside the host is asked.
	Domain      string `xml:"domain,attr,omitempty"`
	IngressSets string `xml:"ingressSets,attr"`
}

type markDisk struct {
	Name string `xml:"name,attr"`
	File string `xml:"file,attr"`
}

type markInput struct {
	Field string `xml:"field,attr"`
	Value string `xml:"value,attr"`
}

type markNeed struct {
	Kind providers.Kind `xml:"kind,attr"`
	Name string         `xml:"name,attr"`
}

// A stamp is a Unix time by planctl's clock, as libvirt tells none.
type stamp int64

func now() stamp { return stamp(time.Now().Unix()) }

func (s stamp) time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0)
}

func newMark(owner providers.Mark, pool string) *mark {
	m := &mark{
		Version: providers.FormatVersion, Fleet: owner.Fleet, Cluster: owner.Cluster, Pool: pool,
		Set: owner.Set, Node: owner.Node, Role: owner.Role, Nonce: owner.Nonce, InfraID: owner.InfraID, Adopted: owner.Adopted,
	}
	for _, input := range owner.Inputs {
		m.Inputs = append(m.Inputs, markInput(input))
	}
	return m
}

func (m *mark) owner() providers.Mark {
	owner := providers.Mark{
		Fleet: m.Fleet, Cluster: m.Cluster, Set: m.Set, Node: m.Node, Role: m.Role, Nonce: m.Nonce, InfraID: m.InfraID, Adopted: m.Adopted,
	}
	for _, input := range m.Inputs {
		owner.Inputs = append(owner.Inputs, schema.Input(input))
	}
	return owner
}

// element returns the mark as DomainSetMetadata takes it, which adds the namespace.
func (m *mark) element() string {
	text, _ := xml.Marshal(m) // strings and numbers cannot fail
	return string(text)
}

// metadata returns the content of a new document's metadata element.
func (m *mark) metadata() string {
	return fmt.Sprintf(`<mark xmlns="%s"`, markSpace) + strings.TrimPrefix(m.element(), "<mark")
}

// readMark returns the mark in the XML of a domain or a network, or nil.
func readMark(document string) (*mark, error) {
	var parsed struct {
		Metadata struct {
			Mark *mark `xml:"urn:planctl:mark mark"`
		} `xml:"metadata"`
	}
	err := xml.Unmarshal([]byte(document), &parsed)
	return parsed.Metadata.Mark, err
}

// The identities below follow from names alone, so a repeated create meets the first one.

func digest(parts ...string) [sha256.Size]byte {
	return sha256.Sum256([]byte(strings.Join(parts, "\x00")))
}

func shortHash(parts ...string) string {
	sum := digest(parts...)
	return fmt.Sprintf("%x", sum[:6])
}

// stableUUID returns the UUID of a node's domain or, for a mark without a node, of the cluster's network.
func stableUUID(owner providers.Mark) virt.UUID {
	return virt.UUID(uuid.NewSHA1(uuid.NameSpaceURL, []byte(strings.Join([]string{markSpace, owner.Fleet, owner.Cluster, owner.Node}, "/"))))
}

// stableMAC returns a locally administered address. It has 40 bits of hash, where the
// usual prefix 52:54:00 would leave 24.
func stableMAC(owner providers.Mark, index int) string {
	sum := digest(owner.Fleet, owner.Cluster, owner.Node, fmt.Sprint(index))
	return append(net.HardwareAddr{0x52}, sum[:5]...).String()
}

func uuidText(id virt.UUID) string { return uuid.UUID(id).String() }

// nodeMark returns the mark of a node's parts, from the node's name.
func nodeMark(fleet, cluster, node string) providers.Mark {
	set := strings.TrimPrefix(node, cluster+"-")
	if i := strings.LastIndexByte(set, '-'); i >= 0 {
		set = set[:i]
	}
	return providers.Mark{Fleet: fleet, Cluster: cluster, Set: set, Node: node}
}
