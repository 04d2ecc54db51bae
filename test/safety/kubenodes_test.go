package safety

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/mail"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/providers"
)

// This file stands in for the join script and kubeadm on each node of edge. A node
// knows only its user data and what the API tells it.

const (
	imageVersion = "1.34.3"
	// phaseTime is how long each phase of kubeadm takes.
	phaseTime = 2 * time.Second
)

// A kube is the inside of a kubeadm cluster.
type kube struct {
	// joiners holds each server that was given a token, by ID.
	joiners map[string]*joiner
	// api is nil until an init has ended, and again once that cluster is no more.
	api *kubeAPI
	// keys holds what each object of keys was sealed with, by ID.
	keys map[string]sealedKeys
	// failsLate makes kubeadm fail on a voter in its last phase.
	failsLate bool
	// images holds their IDs, by the version of their kubeadm.
	images map[string]string

	// former holds the APIs that restores have replaced.
	former []*kubeAPI
	// saved holds each snapshot, and lastBackup the last that planctl has stored before a change.
	saved      []*saved
	lastBackup *saved
	// checked names the last backup that planctl has read to its end.
	checked string
	// restoring is true while the record has a restore. restored names the backup of one that has ended, while the plan does.
	restoring bool
	restored  string
}

func newKube() *kube {
	return &kube{joiners: map[string]*joiner{}, keys: map[string]sealedKeys{}, images: map[string]string{}}
}

// A joiner is one server's way from its user data to a Node.
type joiner struct {
	name, server, nonce    string
	init, voter, restores  bool
	version, endpoint      string
	token, certKey, caHash string
	// image is the version of its kubeadm and its kubelet.
	image string
	// settings are those of its user data if it runs init, and else those that it has found in the cluster.
	settings settings

	// phases are those that kubeadm has yet to run. Each returns why it has failed, if it has.
	phases []func(*world, *joiner) string
	// due is when the next phase ends. It is zero until kubeadm has begun.
	due                time.Time
	failed, registered bool
	// certified is when it got its certificates, and booted when its kubelet last started and reached the API.
	certified, booted time.Time
	metrics           string
	// borrowsNode is true from when its kubelet reports on that of an earlier server, until it has its own.
	borrowsNode bool
	// listens is true while it waits for a snapshot.
	listens  bool
	received *saved
}

func (j *joiner) running() bool { return !j.due.IsZero() && !j.failed && len(j.phases) > 0 }

func (j *joiner) tokenPath() string {
	id, _, _ := strings.Cut(j.token, ".")
	return secretsPath + "/bootstrap-token-" + id
}

// filesIn returns those that cloud-init would write, by their base names.
func filesIn(userData []byte) map[string]string {
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	must(err)
	_, boundary, _ := strings.Cut(message.Header.Get("Content-Type"), "boundary=")
	files, parts := map[string]string{}, multipart.NewReader(message.Body, strings.Trim(boundary, `"`))
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		if part.Header.Get("Content-Type") != "text/cloud-config" {
			continue
		}
		var config struct {
			Files []struct{ Path, Content string } `json:"write_files"`
		}
		text, _ := io.ReadAll(part)
		must(yaml.Unmarshal(text, &config))
		for _, file := range config.Files {
			files[path.Base(file.Path)] = file.Content
		}
	}
	return files
}

var (
	variablePattern = regexp.MustCompile(`(?m)^(\w+)='(.*)'$`)
	settingPattern  = regexp.MustCompile(`(?m)^[ -]*(token|certificateKey|caCertHashes):[\s-]+"?([\w.:]+)`)
)

func newJoiner(g vm, image string) *joiner {
	files, values := filesIn(g.UserData), map[string]string{}
	for _, found := range slices.Concat(
		variablePattern.FindAllStringSubmatch(files["node.env"]+files["restore.env"], -1), settingPattern.FindAllStringSubmatch(files["template.yaml"], -1),
	) {
		values[found[1]] = found[2]
	}
	j := &joiner{
		name: g.Name, server: g.ID, init: values["ACTION"] == "init", version: values["VERSION"], endpoint: values["ENDPOINT"],
		token: values["token"], certKey: values["certificateKey"], caHash: values["caCertHashes"], voter: values["certificateKey"] != "",
		restores: values["ACTION"] == "restore", nonce: values["NONCE"], image: image, settings: settingsIn(files["template.yaml"]),
	}
	switch {
	case j.restores:
		j.init, j.voter = true, true
		j.phases = append(j.phases, (*world).listen, (*world).restoreEtcd, (*world).initRestored, (*world).markRestored)
	case j.init:
		j.phases = append(j.phases, (*world).startCluster, (*world).installAddons)
	case j.voter:
		j.phases = append(j.phases, (*world).downloadCerts, (*world).register, (*world).joinEtcd, (*world).promoteSelf, (*world).startControlPlane)
	default:
		j.phases = append(j.phases, (*world).register)
	}
	return j
}

// runNodes is one round of every node and of the controllers. It leaves a guest ready only if its
// Node is, and is called with the world locked.
func (w *world) runNodes(guests []vm) {
	k := w.kube
	if k == nil {
		return
	}
	w.runFormer()
	if k.api != nil && (!k.api.collected || w.tearingDown["edge"]) &&
		!slices.ContainsFunc(guests, func(g vm) bool { return g.alive() && w.etcd["edge"].on(g.ID) != "" }) {
		k.api = nil
		clear(w.etcd["edge"])
	}
	if k.api != nil {
		k.api.expireTokens()
		k.api.answers = w.servesAPI(guests)
		w.runClient(guests)
	}
	for i := range guests {
		g := &guests[i]
		if g.cluster != "edge" || g.set == "lb" {
			continue
		}
		if k.joiners[g.ID] == nil {
			k.joiners[g.ID] = newJoiner(*g, k.versionOfImage(g.ImageID))
		}
		if since, on := w.onSince[g.ID]; on && time.Since(since) >= bootTime {
			w.runJoin(k.joiners[g.ID], g.Flavor)
		}
	}
	w.runKubelets(guests)
}

// servesAPI reports whether etcd has its quorum, and a ctlplane is there to hold the endpoint.
func (w *world) servesAPI(guests []vm) bool {
	voters, working, served := 0, 0, false
	for _, m := range w.etcd["edge"] {
		if m.learner {
			continue
		}
		voters++
		if i := slices.IndexFunc(guests, func(g vm) bool { return g.ID == m.server && g.ready }); i >= 0 {
			working++
			served = served || guests[i].set == "ctlplane"
		}
	}
	return served && 2*working > voters
}

func (w *world) runJoin(j *joiner, flavor string) {
	api, cause := w.kube.api, ""
	answers := api != nil && api.answers && api.endpoint == j.endpoint
	switch {
	case j.failed || j.listens || len(j.phases) == 0 || time.Now().Before(j.due):
	case j.version != j.image:
		cause = fmt.Sprintf("this image has kubeadm %s, and the plan's kubernetesVersion is %s", j.image, j.version)
	case j.running() && flavor == brokenFlavor:
		cause = "kubeadm: [ERROR NumCPU]: too few CPUs"
	case j.running() && (j.init || answers):
		cause = j.phases[0](w, j)
		j.phases, j.due = j.phases[1:], time.Now().Add(phaseTime)
	case j.init && answers:
		cause = "an API already answers, so this node will not start a second cluster"
	case j.init || !j.running() && answers && api.objects[j.tokenPath()] != nil:
		j.due = time.Now().Add(phaseTime)
		if !j.init {
			cause = w.readSettings(j)
		}
	}
	if cause != "" {
		j.failed = true
		must(w.cloud.SetConsole(j.server, "cloud-init has finished\n"+providers.JoinFailed+cause+"\n"))
	}
}

// startCluster is kubeadm init --upload-certs.
func (w *world) startCluster(j *joiner) string {
	api := newKubeAPI(j.endpoint)
	api.pki = map[string][]byte{"sa.pub": []byte(rand.Text()), "sa.key": []byte(rand.Text())}
	for _, name := range []string{"front-proxy-ca", "etcd-ca", "ca"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(err)
		api.ca, err = cert.NewSelfSignedCACert(cert.Config{CommonName: name}, key)
		must(err)
		api.pki[name+".crt"] = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: api.ca.Raw})
		api.pki[name+".key"], err = keyutil.MarshalPrivateKeyToPEM(key)
		must(err)
	}
	api.roots = x509.NewCertPool()
	api.roots.AddCert(api.ca)
	certs := &corev1.Secret{Data: map[string][]byte{}}
	certs.OwnerReferences = []metav1.OwnerReference{{Name: "bootstrap-token-0wner1"}}
	for name, file := range api.pki {
		nonce := []byte(rand.Text()[:12])
		certs.Data[name] = j.lock().Seal(nonce, nonce, file, nil)
	}
	api.put(certsPath, certs)
	api.put(j.tokenPath(), &corev1.Secret{Type: corev1.SecretTypeBootstrapToken, StringData: map[string]string{
		"token-id": j.token[:6], "token-secret": j.token[7:], "auth-extra-groups": nodeGroup,
		"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
	}})
	api.upload(j.settings)
	w.found(api, j)
	return w.register(j)
}

// installAddons is the last phase of init. The script then takes the owner off the upload.
func (w *world) installAddons(j *joiner) string {
	if w.kube.failsLate {
		return "kubeadm init: unable to create the CoreDNS deployment"
	}
	w.kube.api.objects[certsPath].SetOwnerReferences(nil)
	return ""
}

// startControlPlane is the last phase of a voter's join, which ends long after its Node is Ready.
func (w *world) startControlPlane(j *joiner) string {
	if w.kube.failsLate {
		return "kubeadm join: kube-scheduler check failed"
	}
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
		pod.Labels, pod.Annotations = map[string]string{"tier": "control-plane"}, map[string]string{corev1.MirrorPodAnnotationKey: j.server}
		w.kube.api.put(podsPath+"/"+component+"-"+j.name, pod)
	}
	return ""
}

func (j *joiner) lock() cipher.AEAD {
	key, err := hex.DecodeString(j.certKey)
	must(err)
	block, err := aes.NewCipher(key)
	must(err)
	lock, err := cipher.NewGCM(block)
	must(err)
	return lock
}

func (w *world) downloadCerts(j *joiner) string {
	certs, found := w.kube.api.objects[certsPath].(*corev1.Secret)
	if !found || !w.kube.api.admits(j.token) {
		return `kubeadm join: error downloading certs: Secret "kubeadm-certs" was not found`
	}
	for name, want := range w.kube.api.pki {
		sealed := certs.Data[name]
		if file, err := j.lock().Open(nil, sealed[:12], sealed[12:], nil); err != nil || !bytes.Equal(file, want) {
			return "kubeadm join: error downloading certs: cipher: message authentication failed"
		}
	}
	return ""
}

func (w *world) register(j *joiner) string {
	api := w.kube.api
	switch {
	case !api.admits(j.token):
		return "kubeadm join: Unauthorized"
	case j.caHash != "" && j.caHash != fmt.Sprintf("sha256:%x", sha256.Sum256(api.ca.RawSubjectPublicKeyInfo)):
		return "kubeadm join: cluster CA found in cluster-info ConfigMap is invalid"
	case api.node(j.name) != nil:
		w.violate("%s meets the Node of its predecessor", j.name)
	}
	api.addNode(j)
	return ""
}

func (w *world) joinEtcd(j *joiner) string {
	members := w.etcd["edge"]
	if slices.ContainsFunc(slices.Collect(maps.Values(members)), func(m *member) bool { return m.learner }) {
		return "kubeadm join: etcdserver: too many learner members in cluster"
	}
	members[j.name] = newLearner(j.server)
	return ""
}

func (w *world) promoteSelf(j *joiner) string {
	m := w.etcd["edge"][j.name]
	if m == nil {
		return "kubeadm join: etcdserver: member not found"
	}
	m.learner = false
	return ""
}
