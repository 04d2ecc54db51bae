package libvirt

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// A record is the description of a libvirt secret that has no value. libvirt refuses, under
// one lock, a second secret with the same usage, and writes each whole. The usage is
// "planctl/FLEET/CLUSTER/GENERATION/POOL", so of the writers that go from one generation to
// the next, one succeeds. A writer that is generations behind finds the slot free again,
// so each checks in a listing that the copy it started from is still the one before its own.

const recordPrefix = "planctl"

// A recordCopy is one generation of a record.
type recordCopy struct {
	secret               virt.Secret
	fleet, cluster, pool string
	generation           int
}

func (c recordCopy) token() string { return uuidText(c.secret.UUID) }

// listRecords returns the copies of a fleet's records in all pools, the oldest first.
func listRecords(l *virt.Libvirt, fleet string) ([]recordCopy, error) {
	secrets, _, err := l.ConnectListAllSecrets(1, 0)
	if err != nil {
		return nil, fmt.Errorf("listing secrets, which hold the records: %w", err)
	}
	var copies []recordCopy
	for _, secret := range secrets {
		parts := strings.SplitN(secret.UsageID, "/", 5)
		if len(parts) < 5 || parts[0] != recordPrefix || parts[1] != fleet {
			continue
		}
		if generation, err := strconv.Atoi(parts[3]); err == nil {
			copies = append(copies, recordCopy{secret, fleet, parts[2], parts[4], generation})
		}
	}
	slices.SortFunc(copies, func(a, b recordCopy) int { return a.generation - b.generation })
	return copies, nil
}

func (p *provider) copiesOf(l *virt.Libvirt, record providers.Record) ([]recordCopy, error) {
	copies, err := listRecords(l, record.Fleet)
	return slices.DeleteFunc(copies, func(c recordCopy) bool { return c.cluster != record.Cluster || c.pool != p.site.Pool }), err
}

// readRecords notes the newest record of each cluster.
func (inv *inventory) readRecords(l *virt.Libvirt) error {
	copies, err := listRecords(l, inv.fleet)
	if err != nil {
		return err
	}
	newest := map[string]recordCopy{}
	for _, c := range copies {
		if c.pool == inv.site.Pool {
			newest[c.cluster] = c
		} else {
			inv.otherPools[c.cluster] = c.pool
		}
	}
	inv.records = nil
	for _, c := range newest {
		stored, err := c.read(l)
		if rpc.Absent(err) {
			return inv.readRecords(l) // it has been swapped since the listing
		} else if err != nil {
			return err
		}
		inv.records = append(inv.records, stored)
	}
	return nil
}

func (c recordCopy) read(l *virt.Libvirt) (providers.StoredRecord, error) {
	stored := providers.StoredRecord{Generation: c.generation, Token: c.token()}
	var secret libvirtxml.Secret
	if err := parse(&secret)(l.SecretGetXMLDesc(c.secret, 0)); err != nil {
		return stored, err
	}
	stored.Record, stored.Unreadable = providers.DecodeRecord([]byte(secret.Description))
	stored.Fleet, stored.Cluster = c.fleet, c.cluster
	return stored, nil
}

func (p *provider) ReadRecord(ctx context.Context, fleet, cluster string) (record *providers.StoredRecord, err error) {
	err = p.client.Do(ctx, func(l *virt.Libvirt) error {
		for {
			copies, err := p.copiesOf(l, providers.Record{Fleet: fleet, Cluster: cluster})
			if err != nil || len(copies) == 0 {
				return err
			}
			if stored, err := copies[len(copies)-1].read(l); !rpc.Absent(err) { // else it has been swapped since the listing
				record = &stored
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return record, nil
}

func (p *provider) SwapRecord(ctx context.Context, old *providers.StoredRecord, next providers.Record) (providers.StoredRecord, error) {
	next.Version = providers.FormatVersion
	stored := providers.StoredRecord{Record: next, Generation: 1, Token: uuid.NewString()}
	var oldToken string
	if old != nil {
		stored.Generation, oldToken = old.Generation+1, old.Token
	}
	encoded, err := next.Encode()
	if err != nil {
		return stored, err
	}
	usage := strings.Join([]string{recordPrefix, next.Fleet, next.Cluster, strconv.Itoa(stored.Generation), p.site.Pool}, "/")
	document, err := xml.Marshal(libvirtxml.Secret{
		UUID: stored.Token, Description: string(encoded), Usage: &libvirtxml.SecretUsage{Type: "volume", Volume: usage},
	})
	if err != nil {
		return stored, err
	}

	sent := false
	defineErr := p.client.Do(ctx, func(l *virt.Libvirt) error {
		// Checking first keeps a writer that is behind from showing its copy even briefly.
		if copies, err := p.copiesOf(l, next); err != nil || lastToken(copies) != oldToken {
			return cmp.Or(err, providers.ErrConflict)
		}
		sent = true
		_, err := l.SecretDefineXML(string(document), 0)
		return err
	})
	if !sent {
		return stored, defineErr
	}
	// The listing decides, whatever the answer was and whether or not one came.
	return stored, p.client.Do(ctx, func(l *virt.Libvirt) error {
		copies, err := p.copiesOf(l, next)
		if err != nil {
			return errors.Join(defineErr, err)
		}
		own := slices.IndexFunc(copies, func(c recordCopy) bool { return c.token() == stored.Token })
		switch {
		case own < 0 && defineErr != nil && lastToken(copies) == oldToken:
			return defineErr
		case own < 0:
			return providers.ErrConflict
		case own != len(copies)-1 || lastToken(copies[:own]) != oldToken:
			return errors.Join(providers.ErrConflict, undefine(l, copies[own:own+1]))
		}
		_ = undefine(l, copies[:own]) // The swap stands, and the next one tries again.
		return nil
	})
}

func lastToken(copies []recordCopy) string {
	if len(copies) == 0 {
		return ""
	}
	return copies[len(copies)-1].token()
}

// undefine goes from the oldest copy on, so that none of them becomes the newest.
func undefine(l *virt.Libvirt, copies []recordCopy) error {
	for _, c := range copies {
		if err := rpc.UnlessAbsent(l.SecretUndefine(c.secret)); err != nil {
			return err
		}
	}
	return nil
}

func (p *provider) DeleteRecord(ctx context.Context, record providers.StoredRecord) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		copies, err := p.copiesOf(l, record.Record)
		if err == nil && len(copies) > 0 && lastToken(copies) != record.Token {
			return providers.ErrConflict
		}
		return cmp.Or(err, undefine(l, copies))
	})
}
