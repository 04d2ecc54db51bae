package preview

import (
	"cmp"
	"strconv"
	"time"

	"github.com/planctl/planctl/schema"
)

// backupFields is a backup block as the plan has it.
type backupFields struct {
	To, Endpoint      publicPlace
	Every             time.Duration
	Keep              int
	Region, PathStyle string
	CA, Credentials   *schema.File
}

func backupFieldsOf(backup schema.Backup) backupFields {
	bucket := cmp.Or(backup.Bucket, &schema.Bucket{})
	fields := backupFields{
		To: publicPlace(backup.To), Every: backup.Every, Keep: backup.Keep,
		Endpoint: publicPlace(bucket.Endpoint), Region: bucket.Region, CA: bucket.CA, Credentials: bucket.Credentials,
	}
	if bucket.PathStyle != nil {
		fields.PathStyle = strconv.FormatBool(*bucket.PathStyle)
	}
	return fields
}

// A publicPlace is a path or a URL in which the loader allows no credentials. A reviewer has to see where backups go.
type publicPlace string

func (p publicPlace) String() string {
	if p != "" && !plain.MatchString(string(p)) {
		return strconv.Quote(string(p))
	}
	return cmp.Or(string(p), schema.Undeclared)
}

func (p publicPlace) differences(path string, is publicPlace) []difference {
	if p == is {
		return nil
	}
	return []difference{{path: path, text: p.String() + " -> " + is.String()}}
}
