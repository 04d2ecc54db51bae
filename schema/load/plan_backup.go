package load

import (
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// No message quotes to or endpoint, as someone may have put credentials there.

const noCredentials = `has credentials or a query in it; remove them, and name a file in backup.credentials`

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)
	backupName = regexp.MustCompile(`^([a-z0-9-]+)-[0-9]{8}-[0-9]{6}$`)
)

// decodeBackup also reads the block of an absent cluster, whose backups outlive it.
func decodeBackup(p *clusterPlan) {
	field := p.field.Get("backup")
	if !field.IsStruct() {
		return
	}
	if why := p.whyNoBackup(); why != "" && p.mustBeComplete() {
		field.Errorf("is for a cluster with kubeadm or etcd; %s", why)
		return
	}
	to, every := field.Get("to"), field.Get("every")
	backup := &schema.Backup{To: strings.TrimSpace(to.Text()), Every: every.Duration(), Keep: field.Get("keep").Int()}
	if backup.Every > 0 && backup.Every < time.Minute {
		every.Errorf(`is %s; write at least "1m"`, every.Shown())
	}
	switch scheme, place, isURL := strings.Cut(backup.To, "://"); {
	case !to.Stated() || !to.WellFormed():
	case strings.ContainsFunc(backup.To, unicode.IsControl):
		to.Errorf("has a line break or another control character; remove it")
	case isURL && strings.EqualFold(scheme, "s3"):
		backup.Bucket = p.decodeBucket(field, place)
	case path.IsAbs(backup.To):
		backup.Folder = path.Clean(backup.To)
		refuseBucketFields(field)
	case isURL && strings.HasPrefix(strings.ToLower(scheme), "http"):
		to.Errorf(`is a server's URL; write "s3://BUCKET/PREFIX", and state the server in backup.endpoint`)
	default:
		to.Errorf(`is neither a bucket nor an absolute path; write "s3://BUCKET/PREFIX", or a folder such as "/var/backups/planctl"`)
	}
	p.cluster.Backup = backup
}

// whyNoBackup returns the remedy for a cluster whose etcd planctl cannot save, or nothing.
func (p *clusterPlan) whyNoBackup() string {
	switch {
	case p.can.ManagesSets:
		return "on a Cluster API site planctl does not reach etcd, so remove it, and back up from within the cluster"
	case statesAny(p.field, "kubeadm", "etcd"):
		return ""
	case statesAny(p.field, "assets", "openshift"):
		return "OpenShift's operator runs this etcd, so remove it, and use OpenShift's cluster-backup.sh"
	}
	return "state the one that this cluster has, or remove it"
}

func refuseBucketFields(backup *fields.Field) {
	for _, name := range []string{"endpoint", "region", "ca", "pathStyle", "credentials"} {
		if field := backup.Get(name); field.Stated() {
			field.Errorf(`is for a bucket, and backup.to is a folder; remove it, or write to: "s3://BUCKET/PREFIX"`)
		}
	}
}

func (p *clusterPlan) decodeBucket(field *fields.Field, place string) *schema.Bucket {
	name, prefix, _ := strings.Cut(place, "/")
	ca, credentials := field.Get("ca"), field.Get("credentials")
	bucket := &schema.Bucket{
		Name: name, Prefix: strings.Trim(prefix, "/"),
		Endpoint: decodeS3Endpoint(field.Get("endpoint")), Region: field.Get("region").Text(),
		CA: p.file(ca), Credentials: p.file(credentials),
	}
	switch to := field.Get("to"); {
	case strings.ContainsAny(place, "@?"):
		to.Errorf(noCredentials)
	case !bucketName.MatchString(name) || strings.Contains(name, ".."):
		to.Errorf(`names no bucket; after "s3://" write 3 to 63 letters, digits, dots and hyphens, and state any server in backup.endpoint`)
	case bucket.Prefix != "" && (bucket.Prefix == "." || !fs.ValidPath(bucket.Prefix) || strings.Contains(prefix, `\`)):
		to.Errorf(`has a backslash, or a part that is empty, "." or ".."; write a prefix such as "s3://%s/acme/prod"`, name)
	}
	if style := field.Get("pathStyle"); style.Stated() {
		bucket.PathStyle = new(style.Bool())
	}
	if bucket.CA != nil && strings.HasPrefix(bucket.Endpoint, "http:") {
		p.fileFault(ca)("is for TLS, and backup.endpoint has none; write https:// there, or remove it")
	}
	p.checkBucketFile(ca, bucket.CA, objectstore.CheckCA)
	p.checkBucketFile(credentials, bucket.Credentials, objectstore.CheckCredentials)
	warnOfPlainCredentials(credentials, bucket.Credentials, "the bucket's")
	return bucket
}

func decodeS3Endpoint(field *fields.Field) string {
	if !field.Stated() || !field.WellFormed() {
		return ""
	}
	text := strings.TrimSpace(field.Text())
	switch endpoint, err := url.Parse(text); {
	case strings.ContainsAny(text, "@?"):
		field.Errorf(noCredentials)
	case err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.Hostname() == "":
		field.Errorf(`is no server's URL; write one such as "https://s3.example.com"`)
	case strings.Trim(endpoint.Path, "/") != "" || endpoint.Fragment != "":
		field.Errorf("has a path; end it after the host and port, and name the bucket in backup.to")
	default:
		return endpoint.Scheme + "://" + strings.ToLower(endpoint.Host)
	}
	return ""
}

func (p *clusterPlan) checkBucketFile(field *fields.Field, file *schema.File, check func(objectstore.File) error) {
	if file == nil || !file.Available() {
		return
	}
	content, _ := file.Bytes()
	if err := check(objectstore.File{Name: file.Name, Content: content}); err != nil {
		p.fileFault(field)("%v", err)
	}
}

// decodeRestore takes only a backup of this cluster, so that no template or pattern restores many.
func decodeRestore(p *clusterPlan) {
	field, cluster := p.field.Get("restore"), p.cluster.Name
	if !field.Stated() || !field.WellFormed() || !p.mustBeComplete() {
		return
	}
	// The name may be pasted as that of its file.
	name, _, _ := strings.Cut(path.Base(strings.ToLower(strings.TrimSpace(field.Text()))), ".")
	_, own := schema.BackupTime(cluster, name)
	switch parts := backupName.FindStringSubmatch(name); {
	case p.cluster.Etcd != nil:
		field.Errorf("is for a cluster with kubeadm, and a plain etcd is restored by hand; remove it, and %s", schema.RecoveryGuide)
	case !p.field.Get("kubeadm").Stated():
		field.Errorf("is for a cluster with kubeadm; remove it")
	case !p.field.Get("backup").Stated():
		field.Errorf(`needs the place of the backups; state backup: to: "PLACE"`)
	case own:
		p.cluster.Restore = name
	case parts != nil && parts[1] != cluster:
		field.Errorf("names a backup of the cluster %s; write one that planctl backup list %s gives", parts[1], cluster)
	default:
		field.Errorf("is no backup's name; write one that planctl backup list %s gives", cluster)
	}
}
